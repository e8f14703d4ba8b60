#include "importers/log.hpp"

#include "deck/base/error.hpp"

namespace motifdeck::importers {

void Log::set_ranks(int64_t count, int64_t found) {
    if (count > most_ranks || count > 2 * found) {
        throw Error(path + ": only " + std::to_string(found) + " of the run's " + std::to_string(count) +
                    " ranks have a file; copy the whole trace");
    }
    info.ranks = count;
    info.omitted.erase("missing_ranks");
    lose("missing_ranks", count - found);
    ranks.resize(count);
    for (int64_t rank = 0; rank < count; ++rank) {
        std::vector<LocalComm> &comms = ranks[rank].comms;
        comms[world].id = 1;
        comms[world].members = Group(count);
        comms[self].id = 2;
        comms[self].members = Group(List(&rank, 1));
    }
}

void damaged_file(const std::string &path, const std::string &cause) {
    throw Error(path + " is cut short or damaged: " + cause + "; copy it again, or trace a run that ends normally");
}

Type likely_type(int64_t bytes, Reduce reduce) {
    if (reduce == Reduce::minloc || reduce == Reduce::maxloc) {
        return bytes % 16 == 0 ? Type::double_double : Type::int_int;
    }
    const bool whole_numbers = reduce == Reduce::logical || reduce == Reduce::bitwise;
    if (bytes % 8 == 0) {
        return whole_numbers ? Type::int64 : Type::float64;
    }
    return bytes % 4 == 0 ? Type::int32 : Type::int8;
}

Event OpenFile::access(Op op, int64_t offset, int64_t bytes) {
    if (offset < 0 || offset > most_offset || bytes < 0 || bytes > most_bytes) {
        throw Error("a file access has an impossible size or offset");
    }
    Event made = call(op);
    made.bytes = bytes;
    made.offset = offset == last_end ? none : offset;
    last_end = offset + bytes;
    return made;
}

Event OpenFile::call(Op op) const {
    Event made;
    made.op = op;
    made.handle = handle;
    return made;
}

} // namespace motifdeck::importers
