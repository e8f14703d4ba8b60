#include "tally.hpp"

#include "deck/expand/expander.hpp"
#include "rank_state.hpp"

namespace motifdeck::summary {
namespace {

constexpr int64_t work_between_reports = 1 << 20;
// On a 26-neighbour halo, compiling a step takes about as long as counting this many events.
constexpr int64_t work_to_compile_a_step = 60;

size_t size_class(int64_t bytes) { return bytes <= 0 ? 0 : 64 - __builtin_clzll(bytes); }

void halve(std::array<double, IoTimeline::bins> &bytes) {
    for (size_t bin = 0; bin < bytes.size(); ++bin) {
        bytes[bin] = 2 * bin < bytes.size() ? bytes[2 * bin] + bytes[2 * bin + 1] : 0;
    }
}

void add_weighted(Totals &sum, const Totals &part, double weight) {
    sum.calls += weight * part.calls;
    sum.messages += weight * part.messages;
    sum.bytes += weight * part.bytes;
    sum.compute_ns += weight * part.compute_ns;
    sum.mpi_ns += weight * part.mpi_ns;
    sum.io_ns += weight * part.io_ns;
}

// One rank's pass.
class RankPass {
public:
    RankPass(Tally &tally, int64_t ranks, int64_t rank, int64_t first_rank, double weight)
        : tally_(tally), state_(ranks), first_rank_(first_rank) {
        own_.rank = first_rank + rank;
        own_.weight = weight;
    }

    void add(const Event &event, double times) {
        const double start_ns = state_.follow(event, times);
        Totals call{1, event.sends() ? 1.0 : 0.0, state_.bytes(event)};
        // A forked worker takes none of the rank's time.
        if (event.worker == 0) {
            call.compute_ns = static_cast<double>(event.gap_ns);
            (state_.spends_on_io(event) ? call.io_ns : call.mpi_ns) = static_cast<double>(event.duration_ns);
        }
        add_weighted(tally_.sites[uint64_t{event.site} << 8U | static_cast<uint8_t>(event.op)], call,
                     times * own_.weight);
        if (event.sends()) {
            Accesses &pair = sent_[event.to];
            pair.calls += times;
            pair.bytes += times * call.bytes;
            tally_.message_sizes[size_class(event.bytes)] += times * own_.weight;
        } else {
            call.bytes = 0;
        }
        add_weighted(own_.totals, call, times);
        if (event.memory != Memory::plain || event.recv_memory != Memory::plain) {
            add_buffers(event, times * own_.weight);
        }
        if (is_io(event.op)) {
            add_io(event, times, start_ns);
        }
    }

    void finish() {
        own_.elapsed_ns = state_.elapsed_ns();
        tally_.ranks.push_back(own_);
        tally_.pair_count += own_.weight * static_cast<double>(sent_.size());
        std::vector<std::pair<int64_t, Accesses>> in_order(sent_.begin(), sent_.end());
        std::sort(in_order.begin(), in_order.end(), [](const auto &a, const auto &b) { return a.first < b.first; });
        for (const auto &[to, pair] : in_order) {
            tally_.pairs.insert(tally_.pairs.end(), {static_cast<double>(own_.rank),
                                                     static_cast<double>(first_rank_ + to), pair.calls, pair.bytes});
        }
    }

private:
    // A call counts once for each kind that it uses, with the bytes that it sends from there or receives there.
    void add_buffers(const Event &event, double weight) {
        Accesses &sent = tally_.buffers[static_cast<size_t>(event.memory)];
        Accesses &received = tally_.buffers[static_cast<size_t>(event.recv_memory)];
        sent.calls += weight;
        sent.bytes += weight * state_.bytes(event);
        received.calls += &received != &sent ? weight : 0;
        received.bytes +=
            weight * (is_collective(event.op) ? state_.bytes(event) : static_cast<double>(event.recv_bytes));
    }

    void add_io(const Event &event, double times, double start_ns) {
        const RankState::OpenFile open = state_.file(event);
        if (open.file == none && event.op != Op::read && event.op != Op::write) {
            return;
        }
        const double weight = times * own_.weight;
        const auto duration_ns = static_cast<double>(event.duration_ns);
        FileTotals &file = tally_.files[{first_rank_, open.file}];
        file.api = std::max(file.api, open.api);
        file.io_ns += weight * duration_ns;
        if (file.last_rank != own_.rank) {
            file.last_rank = own_.rank;
            file.ranks += 1;
        }
        if (event.op != Op::read && event.op != Op::write) {
            return;
        }
        const bool write = event.op == Op::write;
        const auto bytes = static_cast<double>(event.bytes);
        Accesses &accesses = write ? file.writes : file.reads;
        accesses.calls += weight;
        accesses.bytes += weight * bytes;
        (write ? own_.bytes_written : own_.bytes_read) += times * bytes;
        (write ? tally_.write_sizes : tally_.read_sizes)[size_class(event.bytes)] += weight;
        tally_.timeline.add(write, weight * bytes, start_ns, duration_ns);
    }

    Tally &tally_;
    RankState state_;
    int64_t first_rank_;
    RankTotals own_;
    importers::ByNumber<Accesses> sent_;
};

} // namespace

void IoTimeline::add(bool write, double bytes, double start_ns, double duration_ns) {
    start_ns = std::max(start_ns, 0.0);
    const double end_ns = start_ns + std::max(duration_ns, 0.0);
    while (end_ns / bin_ns >= bins) {
        halve(read);
        halve(written);
        bin_ns *= 2;
    }
    auto &series = write ? written : read;
    const auto first = static_cast<size_t>(start_ns / bin_ns);
    const auto last = static_cast<size_t>(end_ns / bin_ns);
    if (first == last) {
        series[first] += bytes;
        return;
    }
    for (size_t bin = first; bin <= last; ++bin) {
        const double from_ns = static_cast<double>(bin) * bin_ns;
        series[bin] += bytes * (std::min(end_ns, from_ns + bin_ns) - std::max(start_ns, from_ns)) / (end_ns - start_ns);
    }
}

int64_t Tally::add(const Source &source, int64_t rank, int64_t first_rank, double weight, int64_t max_work,
                   const Progress &progress) {
    RankPass pass(*this, source.info().ranks, rank, first_rank, weight);
    const auto stream = source.events(rank);
    // A deck also takes work to compile, and to go round loops that give no events.
    auto *deck = dynamic_cast<Expander *>(stream.get());
    const int64_t most_iterations = max_work != 0 ? max_work : INT64_MAX;
    int64_t iterations_left = most_iterations;
    int64_t work = 0;
    if (deck != nullptr) {
        deck->limit_iterations(iterations_left);
        work = work_to_compile_a_step * deck->program().cost();
        full_work += weight * static_cast<double>(work);
    }
    int64_t next_report = 0;
    while (const Event *event = stream->next()) {
        const double times = stream->weight();
        const auto cost = static_cast<int64_t>(1 + (event->list.size() + event->recv_list.size()) / 4);
        pass.add(*event, times);
        full_work += weight * times * static_cast<double>(cost);
        work += cost;
        if (max_work != 0 && work > max_work) {
            break;
        }
        if (work >= next_report) {
            progress("Counting events", rank, source.info().ranks);
            next_report = work + work_between_reports;
        }
    }
    pass.finish();
    shortened = shortened || (deck != nullptr && deck->sampled());
    return std::max(work, most_iterations - iterations_left);
}

} // namespace motifdeck::summary
