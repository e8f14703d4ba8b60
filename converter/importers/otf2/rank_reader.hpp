// Turns one rank's records, from all its threads in order of time, into calls.
#pragma once

#include "importers/otf2/collectives.hpp"
#include "importers/otf2/communicators.hpp"
#include "importers/rank_writer.hpp"

namespace motifdeck::importers::otf2 {

// Everything here throws Error, without the file's name.
class RankReader {
public:
    RankReader(Log &log, const Definitions &definitions, Communicators &comms, Collectives &collectives, int64_t rank);

    // `begin` and `finish` take the times of the main thread's first and last records.
    void begin(uint64_t tick);
    void take(uint16_t thread, const Record &record);
    void finish(uint64_t last_tick);

private:
    using Kind = Record::Kind;
    struct Thread {
        uint16_t number = 0;
        // The MPI call that it is in, and the records so far inside that.
        const Region *region = nullptr;
        int64_t enter_ns = 0;
        std::vector<Record> inside;
        // Outside any MPI call: how many collectives and file accesses have begun and not ended.
        int open_records = 0;
        int64_t paused_ns = none;
    };
    struct File : OpenFile {
        int64_t position = 0;
    };

    int64_t time_ns(uint64_t tick) const;
    // Writes what the thread's current call did.
    void end_call(Thread &thread, int64_t leave_ns);
    void write_call(const Region &region, const std::vector<Record> &records, Span span);
    Event message(Op op, const Record &record);
    void complete_receive(const Record &record, Span span);
    int64_t root_of(const Record &record);
    void create(const Region &region, const std::vector<Record> &records, const Record &end, Span span);

    void file_record(const Record &record, const std::vector<Record> &records, Span span, bool in_mpi);
    void open_file(const Record &record, const IoHandle &handle, Span span);
    // The records from `begin` up to `rest_end` hold the access's end, unless it is non-blocking.
    void access_file(const Record &begin, const Record *rest_end, const IoHandle &handle, File &file, Span span);
    const IoHandle *kept_handle(OTF2_IoHandleRef ref, bool in_mpi) const;

    Log &log_;
    const Definitions &definitions_;
    Communicators &comms_;
    Collectives &collectives_;
    int64_t rank_;
    RankWriter out_;
    std::vector<Thread> threads_;
    // The handles of non-blocking collectives, by request.
    std::unordered_map<uint64_t, int64_t> started_;
    // Duplicates of a handle share its file.
    std::unordered_map<OTF2_IoHandleRef, std::shared_ptr<File>> files_;
    bool initialized_ = false;
    bool finalized_ = false;
};

} // namespace motifdeck::importers::otf2
