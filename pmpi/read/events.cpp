#include "read/events.hpp"

#include "deck/comms.hpp"
#include "deck/slots.hpp"
#include "read/resolver.hpp"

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
        if (static_cast<size_t>(id) >= objects_.size()) {
            objects_.resize(id + 1);
        }
        objects_[id] = {pool_.take(), std::move(detail)};
        return objects_[id].slot;
    }

    int64_t release(int64_t id) {
        pool_.release(slot(id));
        return std::exchange(objects_[id].slot, none);
    }

private:
    struct Object {
        int64_t slot = none;
        Detail detail{};
    };
    std::vector<Object> objects_;
    SlotPool pool_;
};

class RankEvents : public EventStream {
public:
    RankEvents(const RankFile &file, const FileNumbers &files)
        : file_(file), file_numbers_(files), resolver_(file), rank_(file.header().rank), ranks_(file.header().ranks) {
        comms_.make(world, Group(ranks_));
    }

    const Event *next() override {
        try {
            for (;;) {
                if (call_ == nullptr && (call_ = resolver_.next()) == nullptr) {
                    return nullptr;
                }
                if (step()) {
                    return &event_;
                }
            }
        } catch (const Damage &damage) {
            file_.refuse(damage);
        }
    }

private:
    // Makes the current call's next event, and returns false if it has none after all.
    bool step() {
        RecordedCall &call = *call_;
        const Record &record = call.record;
        event_ = blank_;
        event_.thread = static_cast<uint16_t>(record.thread);
        event_.site = record.site;
        event_.gap_ns = std::exchange(call.gap_ns, 0);
        if (record.thread < skipped_ns_.size()) {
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
        skipped_ns_.resize(std::max<size_t>(skipped_ns_.size(), record.thread + 1));
        skipped_ns_[record.thread] = std::min(event_.gap_ns + event_.duration_ns, INT64_MAX / 2);
        return false;
    }

    // The events that a call implies before its own.
    bool lead_in(RecordedCall &call) {
        if (call.record.comm == self_comm && comms_.find(self_comm) == none) {
            event_.op = Op::comm_group;
            event_.list = List(&rank_, 1);
            event_.made = comms_.make(self_comm, Group(event_.list));
            return true;
        }
        while ((call.record.op == Op::wait || call.record.op == Op::request_free) && !call.recv_list.empty()) {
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
        if (record.op == Op::wait || record.op == Op::request_free) {
            return end_requests(call);
        }
        event_.flags = record.flags;
        event_.comm = comms_.slot(record.comm);
        event_.bytes = record.bytes;
        event_.recv_bytes = record.recv_bytes;
        event_.count = record.count;
        event_.block = record.block;
        event_.stride = record.stride;
        event_.tag = record.tag;
        event_.recv_tag = record.recv_tag;
        event_.offset = record.offset;
        event_.reduce = record.reduce;
        event_.layout = record.layout;
        event_.list = call.list;
        event_.recv_list = call.recv_list;
        if (is_io(record.op)) {
            file_call(record);
        } else {
            event_.mode = static_cast<Mode>(record.mode);
            event_.type = static_cast<Type>(record.type);
            if (record.op < Op::wait) {
                return point_to_point(record);
            }
            if (is_collective(record.op)) {
                event_.root = record.to == own_rank ? rank_ : member(comms_.detail(record.comm), record.to);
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

    static int64_t member(const Group &group, int64_t index) {
        if (index == no_id) {
            return none;
        }
        if (index < 0 || index >= group.size()) {
            throw Damage("a rank is out of range");
        }
        return group[index];
    }

    void check_ranks(const RecordedCall &call) const {
        for (const std::vector<int64_t> *ranks : {&call.list, &call.recv_list}) {
            if (std::any_of(ranks->begin(), ranks->end(), [&](int64_t rank) { return rank < 0 || rank >= ranks_; })) {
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
            event_.flags = call.record.flags & static_cast<uint16_t>(Flag::polled);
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
        const Group &peers = comms_.detail(record.comm);
        event_.to = member(peers, record.to);
        if (record.from != any && record.recv_tag != any) {
            event_.from = member(peers, record.from);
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
        Group peers = comms_.detail(record.comm);
        if (record.op == Op::comm_graph) {
            for (std::vector<int64_t> *ranks : {&call.list, &call.recv_list}) {
                for (int64_t &rank : *ranks) {
                    rank = member(peers, rank);
                }
            }
        } else if (record.op != Op::comm_dup) {
            peers = Group(call.recv_list.empty() ? call.list : call.recv_list);
        }
        check_ranks(call);
        event_.made = comms_.make(record.made, std::move(peers));
    }

    void window_call(const RecordedCall &call) {
        const Record &record = call.record;
        if (record.op == Op::win_create) {
            event_.made = windows_.make(record.made, comms_.detail(record.comm));
            event_.bytes = std::max(event_.bytes, file_.attached_bytes(windows_made_++));
            return;
        }
        event_.handle = windows_.slot(record.handle);
        event_.to = member(windows_.detail(record.handle), record.to);
        check_ranks(call);
        if (record.op == Op::win_free) {
            windows_.release(record.handle);
        }
    }

    int64_t file_number(int64_t key) const {
        const auto found = file_numbers_.find(key);
        if (found == file_numbers_.end()) {
            throw Damage("a file has no name");
        }
        return found->second;
    }

    void file_call(const Record &record) {
        event_.api = static_cast<Api>(record.mode);
        event_.access = static_cast<Access>(record.type);
        if (record.op != Op::open && record.op < Op::stat) {
            event_.handle = record.op == Op::close ? files_.release(record.handle) : files_.slot(record.handle);
            return;
        }
        event_.file = file_number(std::exchange(event_.count, 0));
        if (record.op == Op::open) {
            event_.made = files_.make(record.made);
        } else if (record.op == Op::rename) {
            event_.made = file_number(std::exchange(event_.block, 0));
        }
    }

    const RankFile &file_;
    const FileNumbers &file_numbers_;
    Resolver resolver_;
    const int64_t rank_;
    const int64_t ranks_;
    RecordedCall *call_ = nullptr;
    Event event_;
    // Copying this is several times quicker than the code that makes a new one.
    Event blank_;
    // For each thread, the time of calls that gave no event.
    std::vector<int64_t> skipped_ns_;

    SlotMap<> requests_;
    SlotMap<> files_;
    // With the ranks that their peers are numbered in.
    SlotMap<Group> comms_;
    SlotMap<Group> windows_;
    int64_t windows_made_ = 0;
};

} // namespace

std::unique_ptr<EventStream> rank_events(const RankFile &file, const FileNumbers &files) {
    return std::make_unique<RankEvents>(file, files);
}

} // namespace motifdeck::trace
