#include "record/complaints.hpp"

#include <cerrno>
#include <fcntl.h>
#include <unistd.h>

namespace motifdeck::pmpi {
namespace {

std::string mark_in(const std::string &folder) { return folder + "/stopped"; }

} // namespace

void complain(const std::string &message) {
    const std::string line = "motifdeck: " + message + "\n";
    [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

bool first_to_fail(const std::string &folder, bool by_default) {
    const int fd = ::open(mark_in(folder).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) {
        return errno != EEXIST && by_default;
    }
    ::close(fd);
    return true;
}

void forget_failure(const std::string &folder) { ::unlink(mark_in(folder).c_str()); }

} // namespace motifdeck::pmpi
