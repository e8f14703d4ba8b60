// OTF2's records of file I/O, as calls.
#include "importers/otf2/rank_reader.hpp"

#include <algorithm>

namespace motifdeck::importers::otf2 {

const IoHandle *RankReader::kept_handle(OTF2_IoHandleRef ref, bool in_mpi) const {
    const auto found = definitions_.io_handles.find(ref);
    if (found == definitions_.io_handles.end() || found->second.file.empty()) {
        return nullptr;
    }
    // Any other layer's access inside an MPI call is the MPI library's own.
    return !in_mpi || found->second.api == Api::mpiio ? &found->second : nullptr;
}

void RankReader::open_file(const Otf2Record &record, const IoHandle &handle, Span span) {
    Event call;
    call.op = Op::open;
    call.api = handle.api;
    if (handle.api == Api::mpiio) {
        call.comm = handle.comm == OTF2_UNDEFINED_COMM ? self : comms_.use(rank_, handle.comm);
    }
    call.file = log_.file_number(handle.file);
    call.access = record.op == OTF2_IO_ACCESS_MODE_WRITE_ONLY   ? Access::write
                  : record.op == OTF2_IO_ACCESS_MODE_READ_WRITE ? Access::readwrite
                                                                : Access::read;
    for (const auto &[given, flag] : {std::pair(record.tag & OTF2_IO_CREATION_FLAG_CREATE, Flag::create),
                                      std::pair(record.tag & OTF2_IO_CREATION_FLAG_TRUNCATE, Flag::truncate),
                                      std::pair(record.peer & OTF2_IO_STATUS_FLAG_APPEND, Flag::append)}) {
        if (given != 0) {
            call.set(flag);
        }
    }
    File &file = *(files_[record.ref] = std::make_shared<File>());
    call.made = file.handle = out_.new_file();
    file.ranks = log_.ranks[rank_].comms[call.comm].members.size();
    out_.add(call, span);
}

void RankReader::sync_last_file(Span span) {
    if (mpi_files_.empty()) {
        log_.omit(sync_call);
        return out_.skip(span);
    }
    const File &file = *files_.at(mpi_files_.back());
    Event call = file.call(Op::sync);
    call.made = views_.sync(rank_, mpi_files_.back(), file.ranks);
    out_.add(call, span);
}

void RankReader::access_file(const Otf2Record &begin, const Otf2Record *rest_end, const IoHandle &handle, File &file,
                             Span span) {
    if (begin.op == OTF2_IO_OPERATION_MODE_FLUSH) {
        Event call = file.call(Op::sync);
        if (handle.api == Api::stdio) {
            call.set(Flag::local);
        }
        return out_.add(call, span);
    }
    const Otf2Record *complete = &begin;
    while (complete != rest_end && (complete->kind != Otf2Record::Kind::io_complete || complete->ref != begin.ref ||
                                    complete->id != begin.id)) {
        ++complete;
    }
    log_.omit("nonblocking_io_made_blocking", complete == rest_end ? 1 : 0);
    const uint64_t bytes = complete == rest_end ? begin.sent : complete->received;
    if (bytes == OTF2_UNDEFINED_UINT64) {
        return log_.omit("calls_without_sizes");
    }
    const bool placed = begin.received != OTF2_UNDEFINED_UINT64;
    if (!placed && file.view_of_position != file.views) {
        // Setting a view puts the file pointer at its start.
        file.seek(0);
    }
    const Views::Access access{placed ? static_cast<int64_t>(begin.received) : file.position,
                               placed ? 0 : file.moved_bytes, static_cast<int64_t>(bytes)};
    Event call = file.access(begin.op == OTF2_IO_OPERATION_MODE_WRITE ? Op::write : Op::read,
                             std::min(access.etypes, most_offset + 1) + access.skip_bytes, access.bytes);
    if (file.views > 0) {
        call.made = views_.access(rank_, begin.ref, file.views, access);
    }
    if (!placed) {
        file.moved_bytes += access.bytes;
        log_.omit("mpiio_offsets_assumed", handle.api == Api::mpiio ? 1 : 0);
    }
    if ((begin.tag & OTF2_IO_OPERATION_FLAG_COLLECTIVE) != 0 && handle.api == Api::mpiio) {
        call.set(Flag::collective);
    }
    out_.add(call, span);
}

void RankReader::file_record(const Otf2Record &record, const std::vector<Otf2Record> &records, Span span, bool in_mpi) {
    if (record.kind == Kind::io_delete) {
        if (const auto file = definitions_.files.find(record.ref); file != definitions_.files.end()) {
            Event call;
            call.op = Op::unlink;
            call.file = log_.file_number(file->second);
            out_.add(call, span);
        }
        return;
    }
    const IoHandle *handle = record.kind >= Kind::io_create ? kept_handle(record.ref, in_mpi) : nullptr;
    if (handle == nullptr) {
        // EZTrace defines no files, and handles on rank 0 alone.
        const bool undefined = record.kind == Kind::io_begin && definitions_.io_handles.count(record.ref) == 0;
        return log_.omit("accesses_to_unknown_files", undefined && !in_mpi ? 1 : 0);
    }
    if (handle->api == Api::mpiio) {
        mpi_files_.erase(std::remove(mpi_files_.begin(), mpi_files_.end(), record.ref), mpi_files_.end());
        if (record.kind == Kind::io_create || (record.kind != Kind::io_destroy && files_.count(record.ref) != 0)) {
            mpi_files_.push_back(record.ref);
        }
    }
    if (record.kind == Kind::io_create) {
        return open_file(record, *handle, span);
    }
    const auto open = files_.find(record.ref);
    if (open == files_.end()) {
        return log_.omit("accesses_to_unknown_files", record.kind == Kind::io_begin ? 1 : 0);
    }
    const std::shared_ptr<File> file = open->second;
    if (record.kind == Kind::io_begin) {
        access_file(record, records.data() + records.size(), *handle, *file, span);
    } else if (record.kind == Kind::io_seek && record.received != OTF2_UNDEFINED_UINT64) {
        file->seek(static_cast<int64_t>(record.received));
    } else if (record.kind == Kind::io_duplicate) {
        files_[record.peer] = file;
    } else if (record.kind == Kind::io_destroy) {
        files_.erase(open);
        if (file.use_count() == 1) {
            out_.add(file->call(Op::close), span);
        }
    }
}

} // namespace motifdeck::importers::otf2
