#include "capture/complaints.hpp"

#include "capture/settings.hpp"
#include "trace/file.hpp"

namespace motifdeck::pmpi {

void complain(const std::string &message) {
    const std::string line = "motifdeck: " + message + "\n";
    syscall(SYS_write, STDERR_FILENO, line.data(), line.size());
}

void tell_record(const std::string &line) {
    try {
        if (!trace_folder().empty()) {
            trace::File(trace_folder() + "/.record", O_WRONLY | O_APPEND).append(line + "\n");
        }
    } catch (const std::system_error &) {
        // The library was preloaded by hand, or this host cannot write there.
        return;
    }
}

void explain(const std::string &reason) {
    complain(reason);
    tell_record("reason " + reason);
}

bool first_to_fail(const std::string &folder, bool by_default) {
    try {
        trace::File(folder + "/stopped", O_WRONLY | O_CREAT | O_EXCL).close();
        return true;
    } catch (const std::system_error &error) {
        return error.code() != std::errc::file_exists && by_default;
    }
}

} // namespace motifdeck::pmpi
