// DUMPI 13 files, with only the calls that CODES replays. All numbers are big-endian.
#include "lower/passes.hpp"
#include "write/output.hpp"
#include "write/writers.hpp"

#include <algorithm>
#include <array>
#include <endian.h>

namespace motifdeck {
namespace {

class DumpiRank {
public:
    explicit DumpiRank(std::ostream &out) : out_(out) {
        put<8>(magic);
        put<8>(0); // the clocks' offsets
        call(init);
        put<4>(0);
    }

    void write(const Event &event) {
        now_ns_ += event.gap_ns;
        if (event.op == Op::send || event.op == Op::recv) {
            const bool blocks = event.request == none;
            call(event.op == Op::send ? (blocks ? send : isend) : (blocks ? recv : irecv));
            put<4>(bytes_of(event));
            put<2>(byte_type);
            put<4>(peer_of(event));
            put<4>(tag_of(event));
            put<2>(world_comm);
            if (!blocks) {
                put<4>(event.request + first_request);
            }
        } else if (event.op == Op::wait) {
            for (size_t first = 0; first < event.list.size(); first += most_waited) {
                const size_t count = std::min(most_waited, event.list.size() - first);
                call(waitall);
                put<4>(count);
                put<4>(count);
                for (size_t at = first; at < first + count; ++at) {
                    put<4>(event.list[at] + first_request);
                }
            }
        }
    }

    void close() {
        call(finalize);
        put<2>(end_of_calls);

        const auto header_at = out_.tellp();
        put<3>(13U << 16U);
        put<8>(0); // no date,
        put<4>(0); // host or user,
        put<8>(0); // and no mesh
        const auto footer_at = out_.tellp();
        put<8>(0xf007fee7);
        for (const uint32_t count : calls_) {
            put<4>(count);
        }
        for (size_t ignored = 0; ignored < calls_.size(); ++ignored) {
            put<4>(0);
        }
        const auto counters_at = out_.tellp();
        put<4>(0);
        const auto types_at = out_.tellp();
        put<4>(std::size(type_sizes));
        for (const int size : type_sizes) {
            put<4>(size);
        }
        put<8>(magic);
        for (const std::streamoff at :
             std::array<std::streamoff, 7>{types_at, 0, counters_at, header_at, 8, footer_at, 0}) {
            put<8>(at);
        }
    }

private:
    enum Call : uint16_t { send = 0, recv = 1, isend = 8, irecv = 12, waitall = 18, init = 124, finalize = 125 };
    static constexpr uint64_t magic = 0xffaadd44554d5049;
    static constexpr int end_of_calls = 293;
    static constexpr int byte_type = 5;
    static constexpr int world_comm = 2;
    static constexpr int first_request = 2;
    // CODES takes no more in one call.
    static constexpr size_t most_waited = 2047;
    static constexpr int type_sizes[] = {0, 0,  1, 1, 1, 1, 4, 2, 2, 4,  4,  8, 8, 4,
                                         8, 16, 8, 8, 8, 1, 0, 0, 8, 12, 12, 6, 8, 20};

    template <int bytes>
    void put(uint64_t value) {
        const uint64_t swapped = htobe64(value << (64 - 8 * bytes));
        out_.write(reinterpret_cast<const char *>(&swapped), bytes);
    }

    void call(Call id) {
        const int64_t seconds = now_ns_ / 1'000'000'000;
        if (seconds > UINT16_MAX) {
            throw Error("a DUMPI trace cannot hold more than 18 hours of compute; shorten the deck with --set");
        }
        ++calls_[id];
        ++calls_.back();
        put<2>(id);
        put<1>(0x4c); // both clocks and a thread; no statuses
        put<2>(0);
        for (int stamp = 0; stamp < 4; ++stamp) {
            put<6>(seconds << 32U | now_ns_ % 1'000'000'000);
        }
    }

    std::ostream &out_;
    int64_t now_ns_ = 0;
    std::array<uint32_t, 291> calls_{};
};

} // namespace

void write_dumpi(const Source &source, const std::string &prefix, const Progress &progress) {
    for (int64_t rank = 0; rank < source.info().ranks; ++rank) {
        const std::string number = std::to_string(rank);
        const std::string zeros(4 - std::min<size_t>(number.size(), 4), '0');
        fill_file(prefix + zeros + number + ".bin", [&](std::ostream &out) {
            DumpiRank file(out);
            for_each_event(source, rank, progress, writing_stage, [&](const Event &event) { file.write(event); });
            file.close();
        });
    }
}

} // namespace motifdeck
