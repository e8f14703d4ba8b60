#include "native/host_line.hpp"

#include "together.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <cstring>
#include <random>
#include <utility>

namespace motifdeck {
namespace {

struct CallingCard {
    std::array<char, 256> name;
    in_port_t port;
    int64_t label;
};

// The port, or 0.
in_port_t listen_anywhere(int socket) {
    sockaddr_in own{};
    own.sin_family = AF_INET;
    socklen_t length = sizeof own;
    auto *address = reinterpret_cast<sockaddr *>(&own);
    return bind(socket, address, length) == 0 && getsockname(socket, address, &length) == 0 ? own.sin_port : 0;
}

// Its port is 0 if the name is unknown.
sockaddr_in look_up(const CallingCard &card) {
    sockaddr_in address{};
    addrinfo wanted{};
    wanted.ai_family = AF_INET;
    addrinfo *found = nullptr;
    if (getaddrinfo(card.name.data(), nullptr, &wanted, &found) == 0) {
        std::memcpy(&address, found->ai_addr, sizeof address);
        address.sin_port = card.port;
        freeaddrinfo(found);
    }
    return address;
}

} // namespace

// Each host looks up the next one and tries it. Its own name will not do, as that often means the loopback address.
HostLine::HostLine(MPI_Comm hosts, int64_t label)
    : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)), own_(rank_in(hosts)) {
    std::random_device random;
    token_ = uint64_t{random()} << 32U | random();
    MPI_Bcast(&token_, 1, MPI_UINT64_T, 0, hosts);

    const int count = size_of(hosts);
    CallingCard own{{}, listen_anywhere(socket_), label};
    gethostname(own.name.data(), own.name.size() - 1);
    CallingCard next{};
    MPI_Sendrecv(&own, sizeof own, MPI_BYTE, (rank_in(hosts) + count - 1) % count, 0, &next, sizeof next, MPI_BYTE,
                 (rank_in(hosts) + 1) % count, 0, hosts, MPI_STATUS_IGNORE);
    Address found{look_up(next), next.label};
    found.socket.sin_port = reaches(found.socket, hosts) ? found.socket.sin_port : 0;

    addresses_.resize(count);
    MPI_Allgather(&found, sizeof found, MPI_BYTE, addresses_.data(), sizeof found, MPI_BYTE, hosts);
    std::rotate(addresses_.begin(), addresses_.end() - 1, addresses_.end());
    if (std::any_of(addresses_.begin(), addresses_.end(), [](const Address &at) { return at.socket.sin_port == 0; })) {
        addresses_.clear();
    }
}

HostLine::~HostLine() { close(socket_); }

// Collective: a host goes on answering until all have had their answer, or have given up.
bool HostLine::reaches(const sockaddr_in &next, MPI_Comm hosts) const {
    enum class Greeting : uint64_t { hello, welcome };
    constexpr int wait_ms = 10;
    constexpr int most_tries = 300;
    MPI_Barrier(hosts);
    MPI_Request all_know = MPI_REQUEST_NULL;
    bool reached = false;
    for (int tries = 0, done = 0; done == 0; ++tries) {
        if (all_know != MPI_REQUEST_NULL) {
            MPI_Test(&all_know, &done, MPI_STATUS_IGNORE);
        } else if (reached || next.sin_port == 0 || tries == most_tries) {
            MPI_Ibarrier(hosts, &all_know);
        } else {
            const Datagram<Greeting> hello{token_, Greeting::hello};
            send_bytes(next, &hello, sizeof hello);
        }
        poll(nullptr, 0, wait_ms);
        sockaddr_in from{};
        for (Datagram<Greeting> got{}; receive_bytes(&got, sizeof got, &from) && got.token == token_;) {
            if (std::exchange(got.message, Greeting::welcome) == Greeting::hello) {
                send_bytes(from, &got, sizeof got);
            } else {
                reached = true;
            }
        }
    }
    return reached;
}

std::string HostLine::address(size_t host) const {
    std::array<char, INET_ADDRSTRLEN> text{};
    return inet_ntop(AF_INET, &addresses_[host].socket.sin_addr, text.data(), text.size());
}

void HostLine::send_bytes(const sockaddr_in &to, const void *data, size_t bytes) const {
    sendto(socket_, data, bytes, 0, reinterpret_cast<const sockaddr *>(&to), sizeof to);
}

bool HostLine::receive_bytes(void *data, size_t bytes, sockaddr_in *from) const {
    socklen_t length = sizeof *from;
    return recvfrom(socket_, data, bytes, MSG_TRUNC, reinterpret_cast<sockaddr *>(from),
                    from != nullptr ? &length : nullptr) == static_cast<ssize_t>(bytes);
}

} // namespace motifdeck
