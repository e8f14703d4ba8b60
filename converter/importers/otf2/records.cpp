#include "importers/otf2/records.hpp"

#include <algorithm>

namespace motifdeck::importers::otf2 {

struct Callbacks {
    using Kind = Otf2Record::Kind;

    // A callback that adds a record of this kind, and has `fill` set its fields from the record's own arguments.
    template <Kind kind, auto fill, typename... Arguments>
    static OTF2_CallbackCode add(OTF2_LocationRef, OTF2_TimeStamp tick, uint64_t, void *data, OTF2_AttributeList *,
                                 Arguments... arguments) {
        Otf2Record &record = static_cast<Records *>(data)->batch_.emplace_back();
        record.kind = kind;
        record.tick = tick;
        fill(record, arguments...);
        return OTF2_CALLBACK_SUCCESS;
    }

    static void nothing(Otf2Record &) {}
    static void id(Otf2Record &record, uint64_t id) { record.id = id; }
    static void ref(Otf2Record &record, uint32_t ref) { record.ref = ref; }
    static void message(Otf2Record &record, uint32_t peer, OTF2_CommRef comm, uint32_t tag, uint64_t bytes) {
        record.peer = peer;
        record.ref = comm;
        record.tag = tag;
        record.sent = record.received = bytes;
    }
    static void request(Otf2Record &record, uint32_t peer, OTF2_CommRef comm, uint32_t tag, uint64_t bytes,
                        uint64_t id) {
        message(record, peer, comm, tag, bytes);
        record.id = id;
    }
    static void collective(Otf2Record &record, OTF2_CollectiveOp op, OTF2_CommRef comm, uint32_t root, uint64_t sent,
                           uint64_t received) {
        message(record, root, comm, 0, sent);
        record.op = op;
        record.received = received;
    }
    static void icollective(Otf2Record &record, OTF2_CollectiveOp op, OTF2_CommRef comm, uint32_t root, uint64_t sent,
                            uint64_t received, uint64_t id) {
        collective(record, op, comm, root, sent, received);
        record.id = id;
    }
    static void measurement(Otf2Record &record, OTF2_MeasurementMode mode) {
        record.kind = mode == OTF2_MEASUREMENT_OFF ? Kind::pause : Kind::resume;
    }
    static void io_create(Otf2Record &record, OTF2_IoHandleRef handle, OTF2_IoAccessMode mode,
                          OTF2_IoCreationFlag creation, OTF2_IoStatusFlag status) {
        message(record, status, handle, creation, 0);
        record.op = mode;
    }
    static void io_duplicate(Otf2Record &record, OTF2_IoHandleRef old_handle, OTF2_IoHandleRef new_handle,
                             OTF2_IoStatusFlag) {
        message(record, new_handle, old_handle, 0, 0);
    }
    static void io_seek(Otf2Record &record, OTF2_IoHandleRef handle, int64_t, OTF2_IoSeekOption, uint64_t position) {
        message(record, 0, handle, 0, position);
    }
    static void io_complete(Otf2Record &record, OTF2_IoHandleRef handle, uint64_t bytes, uint64_t id) {
        request(record, 0, handle, 0, bytes, id);
    }
    static void io_delete(Otf2Record &record, OTF2_IoParadigmRef, OTF2_IoFileRef file) { record.ref = file; }

    static OTF2_CallbackCode io_begin(OTF2_LocationRef, OTF2_TimeStamp tick, uint64_t, void *data,
                                      OTF2_AttributeList *attributes, OTF2_IoHandleRef handle,
                                      OTF2_IoOperationMode mode, OTF2_IoOperationFlag flags, uint64_t bytes,
                                      uint64_t id) {
        Records &records = *static_cast<Records *>(data);
        uint64_t offset = OTF2_UNDEFINED_UINT64;
        if (OTF2_AttributeList_TestAttributeByID(attributes, records.definitions_.offset_attribute)) {
            OTF2_AttributeList_GetUint64(attributes, records.definitions_.offset_attribute, &offset);
        }
        records.batch_.push_back({Kind::io_begin, mode, handle, 0, flags, tick, bytes, offset, id});
        return OTF2_CALLBACK_SUCCESS;
    }

    // With call paths unwound, Score-P names a calling context in place of the region.
    template <Kind kind, bool by_context, typename... Rest>
    static OTF2_CallbackCode region(OTF2_LocationRef, OTF2_TimeStamp tick, uint64_t, void *data, OTF2_AttributeList *,
                                    uint32_t ref, Rest...) {
        Records &records = *static_cast<Records *>(data);
        const Definitions &definitions = records.definitions_;
        records.first_tick = std::min(records.first_tick, tick);
        records.last_tick = tick;
        if (by_context) {
            const OTF2_RegionRef *context = look_up(definitions.contexts, ref);
            ref = context == nullptr ? OTF2_UNDEFINED_REGION : *context;
        }
        if (const Region *found = look_up(definitions.mpi_regions, ref)) {
            Otf2Record &record = records.batch_.emplace_back();
            record.kind = kind;
            record.tick = tick;
            record.region = found;
        }
        return OTF2_CALLBACK_SUCCESS;
    }

    static void set(OTF2_EvtReaderCallbacks *to) {
        OTF2_EvtReaderCallbacks_SetEnterCallback(to, region<Kind::enter, false>);
        OTF2_EvtReaderCallbacks_SetLeaveCallback(to, region<Kind::leave, false>);
        OTF2_EvtReaderCallbacks_SetCallingContextEnterCallback(to, region<Kind::enter, true>);
        OTF2_EvtReaderCallbacks_SetCallingContextLeaveCallback(to, region<Kind::leave, true>);
        OTF2_EvtReaderCallbacks_SetMeasurementOnOffCallback(to, add<Kind::pause, measurement>);
        OTF2_EvtReaderCallbacks_SetBufferFlushCallback(to, add<Kind::flush, id>);
        OTF2_EvtReaderCallbacks_SetMpiSendCallback(to, add<Kind::send, message>);
        OTF2_EvtReaderCallbacks_SetMpiIsendCallback(to, add<Kind::isend, request>);
        OTF2_EvtReaderCallbacks_SetMpiIsendCompleteCallback(to, add<Kind::isend_complete, id>);
        OTF2_EvtReaderCallbacks_SetMpiRecvCallback(to, add<Kind::recv, message>);
        OTF2_EvtReaderCallbacks_SetMpiIrecvRequestCallback(to, add<Kind::irecv_request, id>);
        OTF2_EvtReaderCallbacks_SetMpiIrecvCallback(to, add<Kind::irecv, request>);
        OTF2_EvtReaderCallbacks_SetMpiRequestCancelledCallback(to, add<Kind::cancelled, id>);
        OTF2_EvtReaderCallbacks_SetMpiCollectiveBeginCallback(to, add<Kind::collective_begin, nothing>);
        OTF2_EvtReaderCallbacks_SetMpiCollectiveEndCallback(to, add<Kind::collective_end, collective>);
        OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveRequestCallback(to, add<Kind::icollective, id>);
        OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveCompleteCallback(to, add<Kind::icollective_end, icollective>);
        OTF2_EvtReaderCallbacks_SetCommCreateCallback(to, add<Kind::comm_create, ref>);
        OTF2_EvtReaderCallbacks_SetCommDestroyCallback(to, add<Kind::comm_destroy, ref>);
        OTF2_EvtReaderCallbacks_SetIoCreateHandleCallback(to, add<Kind::io_create, io_create>);
        OTF2_EvtReaderCallbacks_SetIoDuplicateHandleCallback(to, add<Kind::io_duplicate, io_duplicate>);
        OTF2_EvtReaderCallbacks_SetIoDestroyHandleCallback(to, add<Kind::io_destroy, ref>);
        OTF2_EvtReaderCallbacks_SetIoSeekCallback(to, add<Kind::io_seek, io_seek>);
        OTF2_EvtReaderCallbacks_SetIoOperationBeginCallback(to, io_begin);
        OTF2_EvtReaderCallbacks_SetIoOperationCompleteCallback(to, add<Kind::io_complete, io_complete>);
        OTF2_EvtReaderCallbacks_SetIoDeleteFileCallback(to, add<Kind::io_delete, io_delete>);
    }
};

Records::Records(OTF2_Reader *reader, const Definitions &definitions, Location location)
    : reader_(reader), events_(OTF2_Reader_GetEvtReader(reader, location.ref)), definitions_(definitions),
      listed_(location.events) {
    const std::unique_ptr<OTF2_EvtReaderCallbacks, void (*)(OTF2_EvtReaderCallbacks *)> callbacks(
        OTF2_EvtReaderCallbacks_New(), &OTF2_EvtReaderCallbacks_Delete);
    Callbacks::set(callbacks.get());
    check(OTF2_Reader_RegisterEvtCallbacks(reader, events_, callbacks.get(), this));
}

bool Records::refill() {
    // The records of one batch are 28 KiB, and so stay in a core's first cache.
    constexpr uint64_t batch_size = 512;
    batch_.clear();
    // No callback may then throw through the library.
    batch_.reserve(batch_size);
    at_ = 0;
    while (batch_.empty() && !ended_) {
        uint64_t count = 0;
        check(OTF2_Reader_ReadLocalEvents(reader_, events_, batch_size, &count));
        found_ += count;
        ended_ = count < batch_size;
    }
    if (ended_ && found_ < listed_ && listed_ != OTF2_UNDEFINED_UINT64) {
        throw Error("it has " + std::to_string(found_) + " of its " + std::to_string(listed_) + " events");
    }
    return !batch_.empty();
}

} // namespace motifdeck::importers::otf2
