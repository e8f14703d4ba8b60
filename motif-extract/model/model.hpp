// A run between events and text: one tree of lines that all ranks share, and each line's numbers by rank and use.
//
// The steps are folded into the shared tree. A rank's own calls hang in the gap before its next step; all that ever
// stands before one line is folded into a small tree of its own. So a log write on one rank cannot cut a loop.
#pragma once

#include "deck/events/vocabulary.hpp"
#include "emit/sizes.hpp"
#include "exchanges/steps.hpp"
#include "fold/fold.hpp"

#include <set>

namespace motifdeck::extract {

// One key's values: in a column, or if they are sizes that two ranks must agree on, in Model::transfers.
struct Field {
    Column column;
    Id size_key = no_id;
};

// A plain operation's first fields are its OpInfo::numbers. These follow.
enum PlainField : uint32_t {
    gap_field = most_numbers,
    request_field,
    // These two hold indices into Model::lists.
    list_field,
    recv_list_field,
    // 1 where the deck's default serves: a wait for all requests, or the first member as root.
    default_field,
    plain_field_count,
};

// An exchange's first fields are its Name::items. These follow.
enum TimeField : uint32_t { first_time, later_times, time_before_send, time_before_wait, time_field_count };

// One rank's compute in an exchange, by TimeField: the sum over the key's uses. Add each call in turn.
class ExchangeTimes {
public:
    explicit ExchangeTimes(const Name::Plan &plan) : plan_(plan) {}
    // Gives the field that takes it.
    size_t add(const Event &call, int64_t gap_ns);
    // For a call whose field is known.
    void add(size_t field, int64_t gap_ns) { sums_[field] += gap_ns; }
    std::array<int64_t, time_field_count> sums() const;
    // How much of the time before the first send `gaps` gives, if that send takes it: as much as other calls get.
    int64_t gaps_before_send() const;

private:
    const Name::Plan &plan_;
    std::array<int64_t, time_field_count> sums_{};
    std::array<bool, time_field_count> is_taken_{};
};

// How the time of `gaps` lies among an exchange's later calls. Ranks that make the same operations in the same order
// are summed together: on a grid's opposite edges they make equally many calls, but leave out different ones.
struct LaterTimes {
    // Each rank, and the hash of its operations.
    std::vector<std::pair<int64_t, uint64_t>> orders;
    std::map<uint64_t, std::vector<int64_t>> sums_ns;

    // Ranks come in order.
    void add(int64_t rank, uint64_t order, const std::vector<int64_t> &gaps_ns);
};

struct Line {
    // One of the calls that it makes, or else the exchange's name.
    const Action *action = nullptr;
    const Name *name = nullptr;
    std::vector<Field> fields;
    // Of a collective: 1 each time that the rank calls it in this way, and 0 each time that it does not.
    Column takes_part;
    // The lines that wait for this line's requests, or do something else with them.
    std::set<const Line *> request_users;
    // Of an exchange.
    LaterTimes later;
};

struct Gap;

struct NodeNumbers {
    // A loop's counts, or 1 each time that a branch is taken and 0 each time that it is not.
    Column column;
    // A collective has several if its members call it with different words.
    std::deque<Line> lines;
    std::unique_ptr<Gap> gap;
};

struct Tree {
    explicit Tree(Folded structure) : folded(std::move(structure)), nodes(folded.node_count()) {}

    Folded folded;
    // By Node::number.
    std::vector<NodeNumbers> nodes;
};

struct Gap {
    std::unique_ptr<Tree> tree;
    Column is_there;
    // By the hash of a rank's calls here: which of the folded sequences they are.
    ByHash<Id> sequences;
};

struct Model {
    explicit Model(int64_t size) : ranks(size), transfers(size) {}

    int64_t ranks;
    std::unique_ptr<Tree> shared;
    std::unique_ptr<Gap> last_gap;
    // Compute after the last call.
    Column tail;

    SeriesPool pool;
    std::vector<std::vector<int64_t>> lists;
    std::vector<SizeKey> size_keys;
    TransferLog transfers;

    int64_t motif_messages = 0;
    int64_t motif_bytes = 0;
};

// The steps' tokens, and the sequence of them. With `any_graph`, exchanges that are no motif are all of one kind.
std::pair<std::vector<Token>, Sequence> tokens_of(const Tape &tape, const Steps &steps, bool any_graph = false);

// How the times between a motif's calls are kept: as their mean at each use; one by one where the line has as many
// calls as the run; or one by one, for lines that have the run's very calls.
enum class KeepTimes : uint8_t { by_use, by_call, exact };

// It points into the tape and the steps.
std::unique_ptr<Model> build_model(const Tape &tape, const Steps &steps, KeepTimes keep, const Progress &progress);

// Its two halves. The first gives the shared line of each step.
std::vector<Id> fold_model(Model &model, const Tape &tape, const Steps &steps);
void gather_numbers(Model &model, const Tape &tape, const Steps &steps, const std::vector<Id> &lines, KeepTimes keep,
                    const Progress &progress);

// Goes through one rank's tape in step with the shared sequence.
class StepWalker {
public:
    StepWalker(const Tape &tape, const Steps &steps, int64_t rank) : tape_(tape), steps_(steps), rank_(rank) {}

    // The rank's part in the step, which is empty if it has none. Call it for each step in turn.
    Parts::Part enter(const Step &step);
    // Once the steps are over.
    void finish() { read_gap(); }
    // The rank's own calls just before that.
    const std::vector<const Action *> &gap() const { return gap_; }
    uint64_t gap_hash() const;

private:
    void read_gap();

    const Tape &tape_;
    const Steps &steps_;
    int64_t rank_;
    size_t entry_ = 0;
    std::vector<const Action *> gap_;
};

} // namespace motifdeck::extract
