#pragma once

#include <cerrno>
#include <pthread.h>

namespace motifdeck::trace {

// Surrounds system calls made in the recorded program: it keeps errno, and holds off thread cancellation.
class Undisturbed {
public:
    Undisturbed() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_); }
    ~Undisturbed() {
        pthread_setcancelstate(cancel_state_, nullptr);
        errno = error_;
    }
    Undisturbed(const Undisturbed &) = delete;
    Undisturbed &operator=(const Undisturbed &) = delete;

private:
    int error_ = errno;
    int cancel_state_ = 0;
};

} // namespace motifdeck::trace
