// A log's calls as events.
#include "deck/base/error.hpp"
#include "importers/blind_receives.hpp"
#include "importers/log.hpp"
#include "importers/matching.hpp"
#include "importers/numbers.hpp"

#include <algorithm>
#include <utility>

namespace motifdeck::importers {
namespace {

class LogStream : public EventStream {
public:
    LogStream(const Log &log, int64_t rank)
        : log_(log), rank_(rank), own_(log.ranks.at(rank)), calls_(log.spool, own_.threads),
          carried_ns_(own_.threads.size()) {
        comms_.open(world);
    }

    const Event *next() override {
        if (abandoned_ != none) {
            added_ = Event();
            added_.op = Op::request_free;
            added_.thread = thread_;
            added_.handle = requests_.close(std::exchange(abandoned_, none));
            return &added_;
        }
        while (opened_ < own_.opening.size()) {
            added_ = own_.opening[opened_++];
            if (translate(added_)) {
                return &added_;
            }
        }
        while (Spool::Reader *reader = calls_.next()) {
            Event &call = reader->call;
            thread_ = call.thread;
            call.gap_ns += std::exchange(carried_ns_[thread_], 0);
            if (translate(call)) {
                return &call;
            }
            carried_ns_[thread_] = call.gap_ns;
        }
        return nullptr;
    }

private:
    [[noreturn]] void damaged(const std::string &what) const {
        throw Error(log_.path + ": rank " + std::to_string(rank_) + " " + what + "; the trace is damaged");
    }

    int64_t rank_in_job(const Comm &comm, int64_t peer) const {
        if (peer < 0 || peer >= comm.peers().size()) {
            damaged("names rank " + std::to_string(peer) + " of a communicator of " +
                    std::to_string(comm.peers().size()));
        }
        return comm.peers()[peer];
    }

    // Turns a call into an event; false if it is to be left out.
    bool translate(Event &call) {
        if (call.op == Op::compute || call.op == Op::poll) {
            return true;
        }
        if (call.op == Op::wait) {
            return translate_wait(call);
        }
        if (call.op == Op::request_free) {
            return (call.handle = requests_.close(call.handle)) != none;
        }
        if (is_io(call.op) && call.handle != none) {
            if (call.made != none && !log_.amend(rank_, call, list_, recv_list_)) {
                return false;
            }
            return (call.handle = call.op == Op::close ? files_.close(call.handle) : files_[call.handle]) != none;
        }
        const LoggedMessage *receive = nullptr;
        if ((call.op == Op::recv || call.op == Op::sendrecv) && call.made != none) {
            receive = &own_.receives[std::exchange(call.made, none)];
            if (receive->state == LoggedMessage::State::dropped) {
                receive = nullptr;
            } else {
                call.comm = receive->comm;
            }
        }
        if (is_collective(call.op) && call.handle != none && !log_.amend(rank_, call, list_, recv_list_)) {
            return false;
        }
        const Comm &comm = own_.comms[call.comm];
        if (comm.id == 0 || (call.op <= Op::sendrecv && !translate_messages(call, comm, receive)) ||
            (is_collective(call.op) && !translate_collective(call, comm))) {
            return false;
        }
        call.comm = call.op == Op::comm_free ? comms_.close(call.comm) : comms_[call.comm];
        if (call.comm == none) {
            damaged("uses a communicator that it does not have");
        }
        if (call.op == Op::probe) {
            call.from = rank_in_job(comm, call.from);
        } else if (call.op == Op::open) {
            call.made = files_.open(call.made);
        } else if (makes_comm(call.op)) {
            return translate_creation(call);
        }
        if (call.request != none) {
            call.request = requests_.open(call.request);
        }
        return true;
    }

    bool translate_wait(Event &call) {
        list_.clear();
        const auto complete = [&](int64_t request) {
            if (const int64_t slot = requests_.close(request); slot != none) {
                list_.push_back(slot);
            }
        };
        std::for_each(call.list.begin(), call.list.end(), complete);
        if (const int64_t wait = std::exchange(call.handle, none); wait != none) {
            auto pair = std::lower_bound(own_.completions.begin(), own_.completions.end(), std::pair(wait, none));
            for (; pair != own_.completions.end() && pair->first == wait; ++pair) {
                complete(pair->second);
            }
        }
        std::sort(list_.begin(), list_.end());
        call.list = list_;
        return !list_.empty();
    }

    bool translate_messages(Event &call, const Comm &comm, const LoggedMessage *receive) {
        LoggedMessage::State state = LoggedMessage::State::dropped;
        if (call.handle != none) {
            if (const int32_t *tag = look_up(own_.new_tags, call.handle)) {
                call.tag = *tag;
            }
            state = own_.send_states[std::exchange(call.handle, none)];
        }
        if (state == LoggedMessage::State::dropped) {
            call.to = none;
            call.tag = call.bytes = 0;
        } else {
            call.to = comm.peers()[call.to];
        }
        call.recv_tag = 0;
        if (receive != nullptr) {
            call.from = receive->peer;
            call.recv_tag = receive->tag;
            call.recv_bytes = receive->bytes;
            state = receive->state;
        }
        // Left in flight, a request that is never completed would hold its slot to the end.
        if (state == LoggedMessage::State::unfinished) {
            abandoned_ = call.request;
        }
        return call.to != none || call.from != none;
    }

    bool translate_collective(Event &call, const Comm &comm) const {
        if (comm.remote.size() > 0 && call.op != Op::barrier) {
            return false;
        }
        call.handle = none;
        const Op op = call.op;
        if (op == Op::bcast || op == Op::reduce || op == Op::gather || op == Op::scatter || op == Op::gatherv ||
            op == Op::scatterv) {
            call.root = rank_in_job(comm, call.root);
        }
        if (op < Op::gatherv) {
            return true;
        }
        const bool has_lists = call.root == none || call.root == rank_;
        const size_t members = has_lists ? comm.members.size() : 0;
        if (call.list.size() != (op == Op::scatterv || op >= Op::alltoallv ? members : 0) ||
            call.recv_list.size() != (op == Op::scatterv ? 0 : members)) {
            damaged("gives a collective more or fewer sizes than its communicator has ranks");
        }
        if (has_lists && op < Op::alltoallv) {
            call.bytes = (op == Op::scatterv ? call.list : call.recv_list)[comm.members.index(rank_)];
        }
        if (op == Op::scatterv) {
            call.recv_bytes = std::exchange(call.bytes, 0);
        }
        return true;
    }

    bool translate_creation(Event &call) {
        // The opening may have made it already, for members whose logs lack this call.
        if (call.made == none || own_.comms[call.made].id == 0 || comms_[call.made] != none) {
            call.made = none;
            return call.op == Op::comm_split;
        }
        const auto ranks_of = [](const Group &group, std::vector<int64_t> &ranks) {
            ranks.resize(group.size());
            for (int64_t index = 0; index < group.size(); ++index) {
                ranks[index] = group[index];
            }
            return List(ranks.data(), ranks.size(), &group);
        };
        if (call.op != Op::comm_dup) {
            call.list = ranks_of(own_.comms[call.made].members, list_);
            call.recv_list = ranks_of(own_.comms[call.made].remote, recv_list_);
        }
        call.made = comms_.open(call.made);
        return true;
    }

    const Log &log_;
    int64_t rank_;
    const RankLog &own_;
    Spool::Merger calls_;
    // By thread, the compute before calls that were dropped.
    std::vector<int64_t> carried_ns_;
    uint16_t thread_ = 0;
    size_t opened_ = 0;
    // An event that is not among the log's calls.
    Event added_;
    int64_t abandoned_ = none;
    SlotMap comms_;
    SlotMap requests_;
    SlotMap files_;
    std::vector<int64_t> list_;
    std::vector<int64_t> recv_list_;
};

class LogSource : public Source {
public:
    explicit LogSource(std::unique_ptr<Log> log) : log_(std::move(log)), file_names_(log_->file_numbers.size()) {
        for (const auto &[name, number] : log_->file_numbers) {
            file_names_[number] = &name;
        }
    }

    const RunInfo &info() const override { return log_->info; }
    bool is_thread_safe() const override { return true; }
    std::unique_ptr<EventStream> events(int64_t rank) const override {
        return std::make_unique<LogStream>(*log_, rank);
    }
    std::string file_name(int64_t file) const override {
        return file >= 0 && file < static_cast<int64_t>(file_names_.size()) ? *file_names_[file] : std::string();
    }

private:
    std::unique_ptr<Log> log_;
    std::vector<const std::string *> file_names_;
};

} // namespace

std::shared_ptr<Source> make_source(std::unique_ptr<Log> log) {
    if (log->calls == 0) {
        throw Error(log->path + " has nothing to replay: it holds no MPI communication and no file I/O");
    }
    for (RankLog &rank : log->ranks) {
        if (rank.comms[self].calls > 0) {
            Event creation;
            creation.op = Op::comm_group;
            creation.made = self;
            rank.opening.insert(rank.opening.begin(), creation);
        }
        for (const LocalComm &comm : rank.comms) {
            log->lose("calls_on_unknown_communicators", comm.id == 0 ? comm.calls : 0);
            log->omit("inter_communicator_collectives", comm.remote.size() > 0 ? comm.collectives : 0);
        }
    }
    if (log->hides_completions) {
        place_blind_receives(*log);
    }
    match_messages(*log);
    return std::make_shared<LogSource>(std::move(log));
}

} // namespace motifdeck::importers
