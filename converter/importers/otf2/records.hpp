// One location's event records, pulled from the library's callbacks.
#pragma once

#include "importers/otf2/definitions.hpp"

namespace motifdeck::importers::otf2 {

struct Otf2Record {
    // Beside each are the fields that it uses.
    enum class Kind : uint8_t {
        enter, // region (MPI's alone)
        leave, // region
        pause, // measurement goes off
        resume,
        flush,          // the tracer wrote its buffer, until tick `id`
        send,           // ref (a communicator), peer, tag, sent
        isend,          // the same, and id (a request)
        isend_complete, // id
        recv,           // ref, peer, tag, received
        irecv_request,  // id
        irecv,          // as recv, and id
        cancelled,      // id
        collective_begin,
        collective_end,  // op, ref, peer (the root), sent, received
        icollective,     // id
        icollective_end, // as collective_end, and id
        comm_create,     // ref
        comm_destroy,    // ref
        io_create,       // ref (a handle), op (the access mode), tag (creation flags), peer (status flags)
        io_duplicate,    // ref, peer (the new handle)
        io_destroy,      // ref
        io_seek,         // ref, received (the new position)
        io_begin,        // ref, op (the mode), tag (flags), sent (bytes asked for), received (offset, if given), id
        io_complete,     // ref, received (bytes), id
        io_delete,       // ref (a file)
    };

    Kind kind = Kind::enter;
    uint8_t op = 0;
    uint32_t ref = 0;
    uint32_t peer = 0;
    uint32_t tag = 0;
    uint64_t tick = 0;
    uint64_t sent = 0;
    uint64_t received = 0;
    uint64_t id = 0;
    const Region *region = nullptr;
};

// Everything here throws Error, without the file's name.
class Records {
public:
    Records(OTF2_Reader *reader, const Definitions &definitions, Location location);
    Records(const Records &) = delete;
    Records &operator=(const Records &) = delete;
    ~Records() { OTF2_Reader_CloseEvtReader(reader_, events_); }

    // The next record, or null after the last.
    const Otf2Record *peek() { return at_ < batch_.size() || refill() ? &batch_[at_] : nullptr; }
    void pop() { ++at_; }

    // Of all regions entered or left so far, MPI's or not.
    uint64_t first_tick = OTF2_UNDEFINED_TIMESTAMP;
    uint64_t last_tick = 0;

private:
    friend struct Callbacks;
    bool refill();

    OTF2_Reader *reader_;
    OTF2_EvtReader *events_;
    const Definitions &definitions_;
    uint64_t listed_;
    uint64_t found_ = 0;
    bool ended_ = false;
    std::vector<Otf2Record> batch_;
    size_t at_ = 0;
};

} // namespace motifdeck::importers::otf2
