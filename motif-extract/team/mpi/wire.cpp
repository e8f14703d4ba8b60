#include "team/wire.hpp"

#include <algorithm>
#include <chrono>
#include <mpi.h>
#include <thread>

namespace {

// MPI counts in ints. A message ends with the first piece that is shorter than this.
constexpr size_t piece_bytes = size_t{1} << 30U;

class MpiWire : public motifdeck::extract::Wire {
public:
    MpiWire() {
        int provided = 0;
        MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
        MPI_Comm_size(MPI_COMM_WORLD, &size_);
        MPI_Comm_rank(MPI_COMM_WORLD, &place_);
    }
    ~MpiWire() override { MPI_Finalize(); }

    int size() const override { return size_; }
    int place() const override { return place_; }

    void send(int to, int tag, const std::string &message) override {
        for (size_t at = 0; at <= message.size(); at += piece_bytes) {
            const auto bytes = static_cast<int>(std::min(piece_bytes, message.size() - at));
            MPI_Send(message.data() + at, bytes, MPI_BYTE, to, tag, MPI_COMM_WORLD);
        }
    }

    int receive(int from, std::string &message) override {
        MPI_Status status{};
        message.clear();
        for (int bytes = piece_bytes; bytes == piece_bytes;) {
            for (int has_come = 0; MPI_Iprobe(from, MPI_ANY_TAG, MPI_COMM_WORLD, &has_come, &status), has_come == 0;) {
                std::this_thread::sleep_for(std::chrono::microseconds(100));
            }
            MPI_Get_count(&status, MPI_BYTE, &bytes);
            message.resize(message.size() + bytes);
            MPI_Recv(message.data() + message.size() - bytes, bytes, MPI_BYTE, from, MPI_ANY_TAG, MPI_COMM_WORLD,
                     &status);
        }
        return status.MPI_TAG;
    }

private:
    int size_ = 1;
    int place_ = 0;
};

} // namespace

motifdeck::extract::Wire *motifdeck_connect() { return new MpiWire(); }
