#include "io/file_user.hpp"

#include "io/names.hpp"

#include <fcntl.h>

namespace motifdeck::io {

char *FileUser::Staging::room(int64_t bytes) {
    memory.resize(std::max<size_t>(memory.size(), bytes + 2 * direct_unit_bytes));
    void *start = memory.data();
    size_t space = memory.size();
    return static_cast<char *>(std::align(direct_unit_bytes, bytes, start, space));
}

void FileUser::begin_pass(bool verify) {
    verifying_ = verify;
    report_.writes_synced = true;
    report_.reads_cached = false;
    hints_.clear();
    copy_source_.reset();
}

void FileUser::end_pass() {
    // Closing can be collective, and only the order of opening is the same on all ranks.
    std::sort(handles_.begin(), handles_.end(), [](const auto &a, const auto &b) { return a.serial < b.serial; });
    for (Handle &handle : handles_) {
        if (handle.file) {
            close(handle);
        }
    }
}

int64_t FileUser::run(const Event &event, MPI_Comm comm, MPI_Request *request) {
    if (event.op == Op::read || event.op == Op::write) {
        return transfer(event, request);
    }
    if (event.op == Op::open) {
        open(event, comm);
    } else if (event.op == Op::hint) {
        add_hint(hints_, event);
    } else if (event.handle != none) {
        change(event, handle_at(event.handle));
    } else if (event.file != none) {
        use_name(files_, event);
    }
    return 0;
}

void FileUser::completed(int64_t request_slot) {
    if (static_cast<size_t>(request_slot) >= in_flight_.size()) {
        return;
    }
    Staging &staging = in_flight_[request_slot];
    const std::optional<Read> read = std::exchange(staging.read, std::nullopt);
    if (read && handles_[read->slot].file) {
        Handle &handle = handles_[read->slot];
        const int64_t moved = bytes_there(handle, read->transfer);
        check_found(handle, read->transfer, moved);
        verify_read(handle, read->transfer, moved, staging);
    }
}

FileUser::Handle &FileUser::handle_at(int64_t slot) {
    if (static_cast<size_t>(slot) >= handles_.size() || !handles_[slot].file) {
        throw Error("a rank and its workers cannot share an open file; give this line the worker= of its open");
    }
    return handles_[slot];
}

Hints FileUser::take_hints() {
    Hints hints = options_.hints;
    if (!options_.ignore_deck_hints) {
        hints.insert(hints_.begin(), hints_.end());
    }
    hints_.clear();
    return hints;
}

void FileUser::open(const Event &event, MPI_Comm comm) {
    handles_.resize(std::max<size_t>(handles_.size(), event.made + 1));
    Handle &handle = handles_[event.made] = Handle();
    handle.api = event.api;
    if (event.api == Api::hdf5 && !has_hdf5) {
        report_.notes.insert("This replay program was built without parallel HDF5, so it used MPI-IO instead.");
        handle.api = Api::mpiio;
    }
    handle.key = key_of_open(event);
    handle.serial = ++opens_;
    handle.access = event.access;
    handle.direct = event.has(Flag::direct);
    handle.synchronous = event.has(Flag::sync) || event.has(Flag::dsync);
    const std::string path = files_.touch(handle.key, event.folder);
    if (handle.api == Api::posix || handle.api == Api::stdio) {
        handle.file = open_posix(path, event, report_.notes);
    } else if (handle.api == Api::mpiio) {
        handle.file = open_mpiio(path, event, comm, take_hints(), files_.facts(handle.key).is(FileFacts::viewed));
    } else {
        handle.file = open_hdf5(path, event, comm, take_hints(), files_.dataset_bytes(handle.key));
    }
    if (event.has(Flag::append) && handle.api != Api::hdf5) {
        handle.append_at = handle.file->size();
    }
    if (event.access != Access::read && verifies(handle.key)) {
        handle.reader = std::make_unique<Descriptor>(path, O_RDONLY);
    }
}

void FileUser::close(Handle &handle) {
    // Where a sync is collective, a rank that wrote nothing must make it too.
    const bool parallel = handle.api == Api::mpiio || handle.api == Api::hdf5;
    if (options_.sync_writes && (parallel ? handle.access != Access::read : handle.unsynced)) {
        handle.file->sync(false);
    } else if (handle.unsynced) {
        report_.writes_synced = false;
    }
    const int64_t data_start = handle.reader ? handle.file->data_start() : 0;
    handle.file->close();
    if (handle.reader) {
        report_.verified_bytes += files_.verify_written(handle.key, *handle.reader, data_start, handle.written);
    }
    handle = Handle();
}

void FileUser::change(const Event &event, Handle &handle) {
    if (event.op == Op::close) {
        close(handle);
    } else if (event.op == Op::sync && event.has(Flag::local)) {
        handle.file->flush();
    } else if (event.op == Op::sync) {
        handle.file->sync(event.has(Flag::dsync));
        handle.unsynced = false;
    } else if (event.op == Op::fstat) {
        handle.file->inspect();
    } else if (event.op == Op::buffer) {
        handle.file->set_buffer(event.block);
    } else if (event.op == Op::set_hints) {
        handle.file->set_hints(take_hints());
    } else if (handle.access == Access::read) {
        throw Error("the file is not open for this; give its open access=readwrite");
    } else if (event.has(Flag::allocate)) {
        handle.file->allocate(std::max<int64_t>(0, event.offset), event.bytes);
        handle.append_at = handle.append_at != none ? handle.file->size() : none;
    } else {
        handle.file->resize(event.bytes);
        handle.seen_bytes = 0;
        handle.append_at = handle.append_at != none ? event.bytes : none;
    }
}

int64_t FileUser::transfer(const Event &event, MPI_Request *request) {
    Handle &handle = handle_at(event.handle);
    Transfer transfer(event, handle.position);
    if (handle.access == (transfer.writes ? Access::read : Access::write)) {
        throw Error("the file is not open for this; give its open access=readwrite");
    }
    if (transfer.writes && handle.append_at != none) {
        transfer.offset = handle.append_at;
        handle.append_at = transfer.end();
    }
    handle.position = transfer.end();
    if (request != nullptr) {
        in_flight_.resize(std::max<size_t>(in_flight_.size(), event.request + 1));
    }
    Staging &staging = request != nullptr ? in_flight_[event.request] : blocking_;
    int64_t moved = transfer.bytes;
    if (transfer.writes) {
        write(handle, transfer, staging, request);
    } else {
        moved = read({event.handle, transfer}, staging, request);
    }
    if (request != nullptr && *request == MPI_REQUEST_NULL) {
        report_.notes.insert("Non-blocking file accesses ran as blocking ones, except through MPI-IO with no view.");
    }
    return moved;
}

int64_t FileUser::read(const Read &read, Staging &staging, MPI_Request *request) {
    Handle &handle = handles_[read.slot];
    const Transfer &transfer = read.transfer;
    if (!files_.survey().whole && files_.supply_late_input(handle.key, transfer.end())) {
        report_.notes.insert("The deck is so long that some input files were made within the timed phase.");
    }
    if (!report_.reads_cached && transfer.bytes > 0 && !handle.direct) {
        report_.reads_cached = files_.count_read(handle.key, transfer.bytes);
    }
    std::optional<int64_t> counted;
    // A copy holds the source's noise, which could not be verified.
    if (transfer.copies() && !verifying_) {
        copy_source_ = read;
    } else {
        char *data = staging.room(transfer.bytes);
        if (verifies(handle.key)) {
            std::memset(data, 0, transfer.bytes);
        }
        counted = handle.file->transfer(transfer, data, request);
    }
    if (request != nullptr && *request != MPI_REQUEST_NULL) {
        staging.read = read;
        return files_.should_hold(handle.key, transfer.end() - 1) ? transfer.bytes : bytes_there(handle, transfer);
    }
    const int64_t moved = counted ? *counted : bytes_there(handle, transfer);
    check_found(handle, transfer, moved);
    verify_read(handle, transfer, moved, staging);
    return moved;
}

void FileUser::write(Handle &handle, const Transfer &transfer, Staging &staging, MPI_Request *request) {
    handle.unsynced = handle.unsynced || (transfer.bytes > 0 && !handle.synchronous);
    if (transfer.copies() && !verifying_) {
        const std::optional<Read> source = std::exchange(copy_source_, std::nullopt);
        if (!source) {
            throw Error("this write has nothing to copy; put a read with the same via= before it");
        }
        OpenFile &from = *handle_at(source->slot).file;
        if (handle.file->copy(transfer, from, source->transfer.offset)) {
            return;
        }
        report_.notes.insert("Some copies could not be made within the kernel, and ran as reads and writes.");
        from.transfer(source->transfer, blocking_.room(source->transfer.bytes), nullptr);
    }
    handle.file->transfer(transfer, data_to_write(handle, transfer, staging), request);
}

char *FileUser::data_to_write(Handle &handle, const Transfer &transfer, Staging &staging) {
    if (verifying_) {
        char *data = staging.room(transfer.bytes);
        transfer.for_pieces(most_call_bytes, [&](int64_t offset, int64_t done, int64_t bytes) {
            std::memcpy(data + done, files_.bytes_of(handle.key, offset, bytes), bytes);
            handle.written.add(offset, offset + bytes);
        });
        return data;
    }
    // Interleaved pieces would repeat their neighbours' bytes if each began at its own offset.
    const auto start = transfer.has_gaps() ? static_cast<int64_t>(mix(0, transfer.offset) >> 1U) : transfer.offset;
    const char *noise = files_.bytes_of(handle.key, start, transfer.bytes);
    if (!handle.direct) {
        return const_cast<char *>(noise);
    }
    // Copying all of it to aligned memory would slow the write. A word in each unit keeps the units distinct.
    const size_t filled = aligned_.memory.size();
    char *data = aligned_.room(transfer.bytes);
    const int64_t word_bytes = aligned_.memory.size() > filled ? direct_unit_bytes : sizeof(uint64_t);
    for (int64_t at = 0; at < transfer.bytes; at += direct_unit_bytes) {
        std::memcpy(data + at, noise + at, std::min(word_bytes, transfer.bytes - at));
    }
    return data;
}

int64_t FileUser::bytes_there(Handle &handle, const Transfer &transfer) {
    if (!files_.facts(handle.key).changes()) {
        return transfer.bytes;
    }
    if (transfer.end() > handle.seen_bytes) {
        handle.seen_bytes = handle.file->size();
    }
    return transfer.bytes_before(handle.seen_bytes);
}

void FileUser::check_found(const Handle &handle, const Transfer &transfer, int64_t moved) {
    if (moved == transfer.bytes) {
        return;
    }
    if (files_.should_hold(handle.key, transfer.offset_of(moved))) {
        const bool shared = files_.facts(handle.key).users > 1;
        throw Error("a read at byte " + std::to_string(transfer.offset) + " of file " +
                    std::to_string(number_of(handle.key)) + " found " + std::to_string(moved) + " of its " +
                    std::to_string(transfer.bytes) + " bytes; " +
                    (shared ? "close or sync the file after writing, put a barrier before the read, and give an "
                              "--io-dir that all its ranks see"
                            : "close or sync the file after writing, or try another --io-dir"));
    }
    report_.notes.insert("The deck reads past the end of some files. Only the bytes that were there are counted.");
}

bool FileUser::verifies(int64_t key) const {
    return verifying_ && (!files_.facts(key).is(FileFacts::appended) || files_.facts(key).users == 1);
}

void FileUser::verify_read(const Handle &handle, Transfer transfer, int64_t moved, Staging &staging) {
    if (!verifies(handle.key)) {
        return;
    }
    // Only a file that is complete, or that no other rank can be behind with, is sure to have no holes.
    const FileFacts &file = files_.facts(handle.key);
    const bool whole = !file.changes() || (file.users == 1 && file.written_bytes >= file.read_end &&
                                           file.written_bytes == file.write_end && !file.is(FileFacts::resized));
    const char *data = staging.room(transfer.bytes);
    transfer.bytes = moved;
    transfer.for_pieces(most_call_bytes, [&](int64_t offset, int64_t done, int64_t bytes) {
        report_.verified_bytes += files_.verify(handle.key, offset, data + done, bytes, !whole);
    });
}

} // namespace motifdeck::io
