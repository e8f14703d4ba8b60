// DUMPI's records of MPI-IO, as calls.
#include "importers/dumpi/rank_reader.hpp"

#include <algorithm>

namespace motifdeck::importers::dumpi {
namespace {

// DUMPI keeps an access mode only if it is a single flag, and writes 0 for any combination.
constexpr int64_t mode_read_only = 1;
constexpr int64_t mode_write_only = 3;
constexpr int64_t seek_set = 1;
constexpr int64_t seek_current = 2;

} // namespace

// The many reads and writes differ as their names do.
void RankReader::access(const DumpiRecord &record, std::string_view name) {
    const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
    const auto &n = record.numbers;
    const auto found = files_.find(n[0]);
    if (has("_end") || found == files_.end()) {
        log_.omit("accesses_to_unknown_files", has("_end") ? 0 : 1);
        return out_.skip(record.span);
    }
    FileHandle &file = found->second;
    const bool placed = has("_at");
    const int64_t size = bytes(n[placed ? 2 : 1], n[placed ? 3 : 2]);
    const int64_t offset = placed ? checked_product(n[1], file.unit_bytes) : file.position;
    Event call = file.access(has("write") ? Op::write : Op::read, file.view_offset + offset, size);
    if (!placed) {
        file.position += size;
    }
    if (has("_all") || has("_ordered")) {
        call.set(Flag::collective);
    }
    // Requests for I/O are numbered apart from those that MPI_Wait records, so the two cannot be paired.
    log_.omit("nonblocking_io_made_blocking", has("File_i") || has("_begin") ? 1 : 0);
    log_.omit("shared_file_pointers_made_private", has("_shared") || has("_ordered") ? 1 : 0);
    out_.add(call, record.span);
}

bool RankReader::file_io(const DumpiRecord &record) {
    constexpr size_t first = id("MPI_File_open");
    constexpr size_t last = id("MPI_File_sync");
    if (record.function < first || record.function > last) {
        return false;
    }
    const std::string_view name = functions[record.function].name;
    if (name.find("read") != std::string_view::npos || name.find("write") != std::string_view::npos) {
        access(record, name);
        return true;
    }
    const auto &n = record.numbers;
    Event call;
    switch (record.function) {
    case id("MPI_File_open"):
        // A handle of 0 is a failure.
        if (n[3] != 0) {
            call.op = Op::open;
            call.api = Api::mpiio;
            call.comm = comm(n[0]);
            call.file = log_.file_number(std::string(record.text));
            call.made = (files_[n[3]] = FileHandle()).handle = out_.new_file();
            call.access = n[1] == mode_read_only    ? Access::read
                          : n[1] == mode_write_only ? Access::write
                                                    : Access::readwrite;
            if (n[1] < mode_read_only || n[1] > mode_write_only) {
                call.set(Flag::create);
            }
            out_.add(call, record.span);
        }
        return true;
    case id("MPI_File_delete"):
        call.op = Op::unlink;
        call.file = log_.file_number(std::string(record.text));
        out_.add(call, record.span);
        return true;
    default:
        break;
    }
    const auto found = files_.find(n[0]);
    if (found == files_.end()) {
        return true;
    }
    FileHandle &file = found->second;
    switch (record.function) {
    case id("MPI_File_close"):
        out_.add(file.call(Op::close), record.span);
        files_.erase(found);
        break;
    case id("MPI_File_sync"):
        out_.add(file.call(Op::sync), record.span);
        break;
    case id("MPI_File_set_size"):
        call = file.call(Op::resize);
        call.bytes = std::min(checked_product(n[1], 1), most_bytes);
        out_.add(call, record.span);
        break;
    case id("MPI_File_set_view"):
        file.view_offset = checked_product(std::max<int64_t>(n[1], 0), 1);
        file.unit_bytes = std::max<int64_t>(types_[n[2]].bytes, 1);
        file.position = 0;
        log_.omit("file_views_made_contiguous", types_[n[3]].layout == Layout::contiguous ? 0 : 1);
        break;
    case id("MPI_File_seek"):
    case id("MPI_File_seek_shared"):
        if (n[2] == seek_set) {
            file.position = checked_product(n[1], file.unit_bytes);
        } else if (n[2] == seek_current) {
            const int64_t distance = checked_product(n[1] < 0 ? -std::max(n[1], -INT64_MAX) : n[1], file.unit_bytes);
            file.position = checked_product(file.position + (n[1] < 0 ? -distance : distance), 1);
        } else {
            log_.omit("seeks_from_end");
        }
        break;
    default:
        break;
    }
    return true;
}

} // namespace motifdeck::importers::dumpi
