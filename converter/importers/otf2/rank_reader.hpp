// Turns one rank's records, from all its threads in order of time, into calls. The records between entering and leaving
// an MPI region say what that call did:
//
//     Enter MPI_Waitall, MpiIsendComplete 7, MpiIrecv 8 (from 2, 100 bytes), Leave
//
// is a wait for requests 7 and 8, and tells where the receive that started request 8 got its message.
#pragma once

#include "importers/otf2/collectives.hpp"
#include "importers/otf2/communicators.hpp"
#include "importers/otf2/views.hpp"
#include "importers/rank_writer.hpp"

#include <optional>

namespace motifdeck::importers::otf2 {

// Everything here throws Error, without the file's name.
class RankReader {
public:
    RankReader(Log &log, const Definitions &definitions, Communicators &comms, Collectives &collectives, Views &views,
               int64_t rank);

    // `begin` and `finish` take the times of the main thread's first and last records.
    void begin(uint64_t tick);
    void take(uint16_t thread, const Otf2Record &record);
    void finish(uint64_t last_tick);

private:
    using Kind = Otf2Record::Kind;
    struct Thread {
        uint16_t number = 0;
        // The MPI call that it is in, and the records so far inside that.
        const Region *region = nullptr;
        int64_t enter_ns = 0;
        std::vector<Otf2Record> inside;
        // Outside any MPI call: how many collectives and file accesses have begun and not ended.
        int open_records = 0;
        int64_t paused_ns = none;
        // In a log that hides completions, the last of a run of tests is the one that may have succeeded.
        std::optional<Span> last_test;
    };
    struct File : OpenFile {
        // As the program last named it: under a view, in etypes. The accesses since then have moved it on.
        int64_t position = 0;
        int64_t moved_bytes = 0;
        // Those set on any file since this one was opened.
        int64_t views = 0;
        int64_t view_of_position = 0;
        int64_t ranks = 1;

        void seek(int64_t to) {
            position = to;
            moved_bytes = 0;
            view_of_position = views;
        }
    };

    int64_t time_ns(uint64_t tick) const;
    // Writes what the thread's current call did.
    void end_call(Thread &thread, int64_t leave_ns);
    void end_tests(Thread &thread);
    // A call that holds no records.
    void bare_call(Thread &thread, const Region &region, Span span);
    void write_call(const Region &region, const std::vector<Otf2Record> &records, Span span);
    Event message(Op op, const Otf2Record &record);
    void complete_receive(const Otf2Record &record, Span span);
    int64_t root_of(const Otf2Record &record);
    void create(const Region &region, const std::vector<Otf2Record> &records, const Otf2Record &end, Span span);

    void file_record(const Otf2Record &record, const std::vector<Otf2Record> &records, Span span, bool in_mpi);
    void open_file(const Otf2Record &record, const IoHandle &handle, Span span);
    // The records from `begin` up to `rest_end` hold the access's end, unless it is non-blocking.
    void access_file(const Otf2Record &begin, const Otf2Record *rest_end, const IoHandle &handle, File &file,
                     Span span);
    void sync_last_file(Span span);
    const IoHandle *kept_handle(OTF2_IoHandleRef ref, bool in_mpi) const;

    Log &log_;
    const Definitions &definitions_;
    Communicators &comms_;
    Collectives &collectives_;
    Views &views_;
    int64_t rank_;
    RankWriter out_;
    std::vector<Thread> threads_;
    // The handles of non-blocking collectives, by request.
    std::unordered_map<uint64_t, int64_t> started_;
    // Duplicates of a handle share its file.
    std::unordered_map<OTF2_IoHandleRef, std::shared_ptr<File>> files_;
    // The open MPI-IO files, the one last used at the end.
    std::vector<OTF2_IoHandleRef> mpi_files_;
    bool initialized_ = false;
    bool finalized_ = false;
};

} // namespace motifdeck::importers::otf2
