#include "read/events.hpp"

#include "deck/base/slots.hpp"
#include "deck/events/vocabulary.hpp"
#include "read/resolver.hpp"
#include "trace/file_record.hpp"

#include <utility>

namespace motifdeck::trace {
namespace {

// The slots of one kind of object, by the recorder's id, each with what else is known of the object.
template <class Detail = bool>
class SlotMap {
public:
    // None for an id that is not live.
    int64_t find(int64_t id) const { return static_cast<size_t>(id) < objects_.size() ? objects_[id].slot : none; }

    int64_t slot(int64_t id) const {
        if (find(id) == none) {
            throw Damage("a call uses an object that was never made");
        }
        return objects_[id].slot;
    }

    // Only for a live id.
    const Detail &detail(int64_t id) const { return objects_[id].detail; }

    int64_t make(int32_t id, Detail detail = {}) {
        if (id < 0 || find(id) != none) {
            throw Damage("an object is made twice");
        }
        return (grown_to(objects_, id) = {static_cast<int32_t>(pool_.take()), std::move(detail)}).slot;
    }

    int64_t release(int64_t id) {
        pool_.release(slot(id));
        return std::exchange(objects_[id].slot, none);
    }

private:
    struct Object {
        int32_t slot = none;
        Detail detail{};
    };
    std::vector<Object> objects_;
    SlotPool pool_;
};

// The ranks of the job that a communicator's or a window's peers are numbered in.
struct Peers {
    // For the whole job, it has a size but no numbers.
    List ranks;
    // Unless the index holds them.
    std::shared_ptr<const std::vector<int64_t>> own;

    int64_t member(int64_t index) const {
        if (static_cast<size_t>(index) < ranks.size()) {
            return ranks.begin() == nullptr ? index : ranks[index];
        }
        if (index != no_id) {
            throw Damage("a rank is out of range");
        }
        return none;
    }
};

// The ranks that stored a large communicator's members ended before they could write them.
struct GroupIsLost {};

// Not a constant, as copying it is several times quicker than the code that makes a new one.
Event blank_event;

class RankEvents : public EventStream {
public:
    RankEvents(const TraceIndex &index, const RankTrace &trace)
        : index_(index), trace_(trace), resolver_(trace), rank_(trace.rank) {
        comms_.make(world, {List(nullptr, index.info.ranks), nullptr});
    }

    const Event *next() override {
        try {
            while (!lost_) {
                if (call_ == nullptr && (call_ = resolver_.next()) == nullptr) {
                    break;
                }
                if (step()) {
                    return &event_;
                }
            }
        } catch (const Damage &damage) {
            refuse(*trace_.path, damage);
        } catch (const GroupIsLost &) {
            lost_ = true;
        }
        return nullptr;
    }

private:
    // Makes the current call's next event, and returns false if it has none after all.
    bool step() {
        RecordedCall &call = *call_;
        const Record &record = call.record;
        event_ = blank_event;
        event_.thread = static_cast<uint16_t>(record.thread);
        event_.site = record.site;
        event_.gap_ns = std::exchange(call.gap_ns, 0);
        if (record.thread < skipped_ns_.size() && (record.marks & mark::apart) == 0) {
            event_.gap_ns += std::exchange(skipped_ns_[record.thread], 0);
        }
        if (lead_in(call)) {
            return true;
        }
        call_ = nullptr;
        event_.op = record.op;
        event_.duration_ns = call.duration_ns;
        if (translate(call)) {
            return true;
        }
        if (event_.gap_ns + event_.duration_ns == 0) {
            return false;
        }
        skipped_ns_.resize(std::max<size_t>(skipped_ns_.size(), record.thread + 1));
        skipped_ns_[record.thread] =
            std::min(skipped_ns_[record.thread] + event_.gap_ns + event_.duration_ns, INT64_MAX / 2);
        return false;
    }

    // The events that a call implies before its own.
    bool lead_in(RecordedCall &call) {
        if (call.record.comm == self_comm && comms_.find(self_comm) == none) {
            event_.op = Op::comm_group;
            event_.list = List(&rank_, 1);
            event_.made = comms_.make(self_comm, {event_.list, nullptr});
            return true;
        }
        while (!call.recv_list.empty() && ends_requests(call.record.op)) {
            event_.handle = requests_.find(call.recv_list.back());
            call.recv_list.pop_back();
            if (event_.handle != none) {
                event_.op = Op::cancel;
                return true;
            }
        }
        return false;
    }

    bool translate(RecordedCall &call) {
        const Record &record = call.record;
        if (ends_requests(record.op)) {
            return end_requests(call);
        }
        if ((record.marks & mark::implied) != 0) {
            return index_.wanted_barriers[record.count % 2];
        }
        event_.flags = record.flags;
        event_.comm = comms_.slot(record.comm);
        event_.bytes = record.bytes;
        event_.recv_bytes = record.recv_bytes;
        event_.count = record.count;
        event_.block = record.block;
        event_.stride = record.stride;
        event_.tag = static_cast<int32_t>(record.tag);
        event_.recv_tag = static_cast<int32_t>(record.recv_tag);
        event_.offset = record.offset;
        event_.reduce = record.reduce;
        event_.layout = record.layout;
        event_.memory = record.memory;
        event_.recv_memory = record.recv_memory;
        event_.list = call.list;
        event_.recv_list = call.recv_list;
        if (is_io(record.op)) {
            file_call(call);
        } else {
            event_.mode = static_cast<Mode>(record.mode);
            event_.type = static_cast<Type>(record.type);
            if (record.op < Op::wait) {
                return point_to_point(record);
            }
            if (is_collective(record.op)) {
                event_.root = record.to == own_rank ? rank_ : comms_.detail(record.comm).member(record.to);
            } else if (is_one_sided(record.op)) {
                window_call(call);
            } else {
                comm_call(call);
            }
        }
        start_request(record);
        return true;
    }

    void start_request(const Record &record) {
        if (record.request != no_id) {
            event_.request = requests_.make(record.request);
        }
    }

    void check_ranks(const RecordedCall &call) const {
        for (const std::vector<int64_t> *ranks : {&call.list, &call.recv_list}) {
            if (std::any_of(ranks->begin(), ranks->end(),
                            [&](int64_t rank) { return rank < 0 || rank >= index_.info.ranks; })) {
                throw Damage("a rank is out of range");
            }
        }
    }

    bool end_requests(RecordedCall &call) {
        size_t kept = 0;
        for (const int64_t id : call.list) {
            if (requests_.find(id) != none) {
                call.list[kept++] = requests_.release(id);
            }
        }
        if (call.record.op == Op::wait) {
            event_.list = List(call.list.data(), kept);
            event_.flags = call.record.flags & static_cast<uint32_t>(Flag::polled);
        } else {
            event_.handle = call.list[0];
        }
        return kept > 0;
    }

    bool point_to_point(const Record &record) {
        if (record.op == Op::mrecv || record.op == Op::pready) {
            const bool ends = record.op == Op::mrecv && record.request == no_id;
            if (requests_.find(record.handle) == none) {
                return false;
            }
            event_.handle = ends ? requests_.release(record.handle) : requests_.slot(record.handle);
            event_.request = record.request == no_id ? none : event_.handle;
            return true;
        }
        const Peers &peers = comms_.detail(record.comm);
        event_.to = peers.member(record.to);
        if (record.from != any && event_.recv_tag != any) {
            event_.from = peers.member(record.from);
        } else if (event_.to == none) {
            // The trace does not say what this wildcard matched.
            return false;
        } else {
            event_.recv_tag = 0;
            event_.recv_bytes = 0;
        }
        if (record.op == Op::mprobe) {
            event_.made = requests_.make(record.made);
        }
        start_request(record);
        return true;
    }

    void comm_call(RecordedCall &call) {
        const Record &record = call.record;
        if (record.op == Op::comm_free) {
            comms_.release(record.comm);
        }
        if (!makes_comm(record.op) || record.made == no_id) {
            return;
        }
        Peers peers = comms_.detail(record.comm);
        if (record.op == Op::comm_graph) {
            for (std::vector<int64_t> *ranks : {&call.list, &call.recv_list}) {
                for (int64_t &rank : *ranks) {
                    rank = peers.member(rank);
                }
            }
        } else if (record.op != Op::comm_dup) {
            event_.list = members(std::exchange(event_.count, 0), call.list);
            event_.recv_list = members(std::exchange(event_.block, 0), call.recv_list);
            const bool remote = !event_.recv_list.empty();
            if ((remote ? record.block : record.count) != 0) {
                peers = {remote ? event_.recv_list : event_.list, nullptr};
            } else {
                peers.own = std::make_shared<std::vector<int64_t>>(remote ? call.recv_list : call.list);
                peers.ranks = *peers.own;
            }
        }
        check_ranks(call);
        event_.made = comms_.make(record.made, std::move(peers));
    }

    List members(int64_t key, const std::vector<int64_t> &listed) const {
        if (key == 0) {
            return listed;
        }
        const auto found = index_.groups.find(key);
        if (found != index_.groups.end()) {
            return found->second.list();
        }
        if (index_.info.complete) {
            throw Damage("a communicator has no members");
        }
        throw GroupIsLost();
    }

    void window_call(const RecordedCall &call) {
        const Record &record = call.record;
        if (record.op == Op::win_create) {
            event_.made = windows_.make(record.made, comms_.detail(record.comm));
            const auto attached = trace_.attached_bytes.find(windows_made_++);
            event_.bytes = std::max(event_.bytes, attached == trace_.attached_bytes.end() ? 0 : attached->second);
            return;
        }
        event_.handle = windows_.slot(record.handle);
        event_.to = windows_.detail(record.handle).member(record.to);
        check_ranks(call);
        if (record.op == Op::win_free) {
            windows_.release(record.handle);
        }
    }

    int64_t file_number(int64_t key) const {
        const auto found = index_.file_numbers.find(key);
        if (found == index_.file_numbers.end()) {
            throw Damage("a file has no name");
        }
        return found->second;
    }

    void file_call(const RecordedCall &call) {
        const Record &record = call.record;
        event_.list = {};
        read_file_record(record, call.list, event_);
        if (trace_.version == 1 && record.handle == no_id) {
            event_.file = std::exchange(event_.count, 0);
            event_.made = record.op == Op::rename ? std::exchange(event_.block, 0) : none;
        }
        for (const NumberKey &key : op_info(record.op).numbers) {
            if (key.names_file && event_.*key.member != none) {
                event_.*key.member = file_number(event_.*key.member);
            }
        }
        if (record.op == Op::open) {
            event_.made = files_.make(record.made);
        } else if (record.handle != no_id) {
            event_.handle = record.op == Op::close ? files_.release(record.handle) : files_.slot(record.handle);
        }
    }

    const TraceIndex &index_;
    const RankTrace &trace_;
    Resolver resolver_;
    const int64_t rank_;
    RecordedCall *call_ = nullptr;
    bool lost_ = false;
    Event event_;
    // For each thread, the time of calls that gave no event.
    std::vector<int64_t> skipped_ns_;

    SlotMap<> requests_;
    SlotMap<> files_;
    SlotMap<Peers> comms_;
    SlotMap<Peers> windows_;
    int64_t windows_made_ = 0;
};

} // namespace

std::unique_ptr<EventStream> rank_events(const TraceIndex &index, const RankTrace &rank) {
    return std::make_unique<RankEvents>(index, rank);
}

} // namespace motifdeck::trace
