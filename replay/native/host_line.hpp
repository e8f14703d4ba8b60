// Datagrams between the threads that watch a job's hosts, which may make no MPI call.
#pragma once

#include <mpi.h>
#include <netinet/in.h>

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

namespace motifdeck {

// One UDP socket on each host. It ignores whatever lacks the launch's random token, and only ever writes to the job's
// own hosts. A datagram may be lost.
class HostLine {
public:
    // Collective over `hosts`, which has one rank on each. `label` is a number by which the others know this one.
    HostLine(MPI_Comm hosts, int64_t label);
    HostLine(const HostLine &) = delete;
    HostLine &operator=(const HostLine &) = delete;
    ~HostLine();

    // Whether every host reached the next one. The same on all of them.
    bool works() const { return !addresses_.empty(); }
    size_t hosts() const { return addresses_.size(); }
    size_t own() const { return own_; }
    int64_t label(size_t host) const { return addresses_[host].label; }
    std::string address(size_t host) const;
    // For poll(2).
    int descriptor() const { return socket_; }

    template <class Message>
    void send(size_t host, const Message &message) const {
        const Datagram<Message> datagram{token_, message};
        send_bytes(addresses_.at(host).socket, &datagram, sizeof datagram);
    }
    // Never blocks.
    template <class Message>
    std::optional<Message> receive() const {
        Datagram<Message> datagram{};
        const bool is_ours = receive_bytes(&datagram, sizeof datagram, nullptr) && datagram.token == token_;
        return is_ours ? std::optional(datagram.message) : std::nullopt;
    }

private:
    template <class Message>
    struct Datagram {
        static_assert(std::is_trivially_copyable_v<Message>);
        uint64_t token;
        Message message;
    };
    struct Address {
        sockaddr_in socket;
        int64_t label;
    };

    void send_bytes(const sockaddr_in &to, const void *data, size_t bytes) const;
    bool receive_bytes(void *data, size_t bytes, sockaddr_in *from) const;
    bool reaches(const sockaddr_in &next, MPI_Comm hosts) const;

    int socket_;
    size_t own_;
    uint64_t token_ = 0;
    std::vector<Address> addresses_;
};

} // namespace motifdeck
