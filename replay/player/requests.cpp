#include "player/requests.hpp"

#include <algorithm>

namespace motifdeck {
namespace {

// Does whatever the deck has left undone that the operation needs in order to end.
void let_end(Transfer &transfer) {
    const TransferDetails &details = *transfer.details;
    if (details.restartable && details.restartable->starts != details.start_number) {
        // It was completed in order to be started again.
        transfer.request = MPI_REQUEST_NULL;
        return;
    }
    transfer.cancel();
    transfer.mark_ready(0, static_cast<int64_t>(details.readied.size()));
}

} // namespace

Restartable::~Restartable() {
    if (request != MPI_REQUEST_NULL && std::uncaught_exceptions() == 0) {
        MPI_Request_free(&request);
    }
}

void Transfer::start(const std::shared_ptr<Restartable> &restartable) {
    check_mpi(MPI_Start(&restartable->request));
    request = restartable->request;
    detail().restartable = restartable;
    details->start_number = ++restartable->starts;
}

void Transfer::mark_ready(int64_t first, int64_t count) {
    if (!details || details->unready == 0) {
        return;
    }
    const int64_t end = std::min(first + count, static_cast<int64_t>(details->readied.size()));
    for (int64_t partition = std::max<int64_t>(first, 0); partition < end; ++partition) {
        if (details->readied[partition]) {
            continue;
        }
        details->readied[partition] = true;
        --details->unready;
#if MPI_VERSION >= 4
        if (!details->send_whole) {
            check_mpi(MPI_Pready(static_cast<int>(partition), request));
        }
#endif
    }
    if (details->unready == 0 && details->send_whole) {
        details->send_whole(request);
    }
}

// A cancel that failed in the recorded run must fail again, as its message has a partner.
void Transfer::cancel() {
    if (details && details->must_cancel) {
        details->must_cancel = false;
        check_mpi(MPI_Cancel(&request));
    }
}

void Requests::grow(int64_t slot) {
    if (slot < 0) {
        throw Error("this operation names no request");
    }
    slot_count_ = slot + 1;
    slots_.resize(slot_count_);
}

bool Requests::prepare_details(Transfer &transfer) {
    let_end(transfer);
    return transfer.details->is_file;
}

void Requests::poll(int count) {
    for (int done = 0; done == 0;) {
        check_mpi(count == 1 ? MPI_Test(handles_.data(), &done, MPI_STATUS_IGNORE)
                             : MPI_Testall(count, handles_.data(), &done, MPI_STATUSES_IGNORE));
    }
}

void Requests::finish_details(Transfer &transfer, int64_t slot) {
    const std::unique_ptr<TransferDetails> details = std::move(transfer.details);
    if (details->second != MPI_REQUEST_NULL) {
        check_mpi(MPI_Wait(&details->second, MPI_STATUS_IGNORE));
    }
    if (details->is_file) {
        machine_.files()->completed(slot);
    }
    if (!details->expected.empty()) {
        transfer.in->download();
        verified_bytes_ += verify(details->expected);
    }
}

void Requests::complete(Transfer &transfer) { complete(transfer, none); }

void Requests::complete(Transfer &transfer, int64_t slot) {
    if (transfer.details) {
        let_end(transfer);
    }
    if (transfer.request != MPI_REQUEST_NULL) {
        check_mpi(MPI_Wait(&transfer.request, MPI_STATUS_IGNORE));
    }
    finish(transfer, slot);
}

void Requests::detach(Transfer &&transfer) {
    if (transfer.details) {
        let_end(transfer);
    }
    detached_.push_back(std::move(transfer));
}

void Requests::release(int64_t slot) {
    Transfer &transfer = (*this)[slot];
    if (transfer.details && transfer.details->is_file) {
        // The file side knows an access by its slot.
        complete(transfer, slot);
        return;
    }
    detach(std::exchange(transfer, {}));
    reap();
}

void Requests::reap() {
    // Looking only when the list has doubled keeps the cost for each operation constant.
    if (detached_.size() < next_reap_) {
        return;
    }
    const auto has_ended = [&](Transfer &transfer) {
        int done = 1;
        if (transfer.details) {
            let_end(transfer);
            check_mpi(MPI_Test(&transfer.details->second, &done, MPI_STATUS_IGNORE));
        }
        if (done != 0) {
            check_mpi(MPI_Test(&transfer.request, &done, MPI_STATUS_IGNORE));
        }
        if (done != 0) {
            finish(transfer, none);
        }
        return done != 0;
    };
    detached_.erase(std::remove_if(detached_.begin(), detached_.end(), has_ended), detached_.end());
    next_reap_ = 2 * detached_.size() + 1;
}

void Requests::drain() {
    uint64_t waits = 0;
    const auto await = [&](Transfer &transfer, int64_t slot) {
        if (transfer.request != MPI_REQUEST_NULL || transfer.details) {
            machine_.pulse().store(next_pulse(waits, Op::wait, transfer.line), std::memory_order_relaxed);
        }
        complete(transfer, slot);
    };
    // A peer may be waiting for partitions that a later slot still holds back.
    for (Transfer &transfer : slots_) {
        if (transfer.details) {
            let_end(transfer);
        }
    }
    for (size_t slot = 0; slot < slots_.size(); ++slot) {
        await(slots_[slot], static_cast<int64_t>(slot));
    }
    for (Transfer &transfer : detached_) {
        await(transfer, none);
    }
    detached_.clear();
    next_reap_ = 1;
}

void Requests::abandon() {
    for (size_t slot = 0; slot < slots_.size(); ++slot) {
        release(static_cast<int64_t>(slot));
    }
    // What has a partner ends, and what would have met one in a later iteration never does.
    constexpr int64_t patience_ns = 1000000000;
    for (int64_t until_ns = machine_.now_ns() + patience_ns; !detached_.empty() && machine_.now_ns() < until_ns;) {
        const size_t before = detached_.size();
        next_reap_ = 0;
        reap();
        until_ns = detached_.size() < before ? machine_.now_ns() + patience_ns : until_ns;
    }
}

} // namespace motifdeck
