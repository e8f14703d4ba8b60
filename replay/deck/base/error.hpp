#pragma once

#include <stdexcept>
#include <string>

namespace motifdeck {

// A fault in the user's input. The message is complete: where, what, and how to put it right.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
    Error(const std::string &file, int line, const std::string &message)
        : std::runtime_error(file + ":" + std::to_string(line) + ": " + message) {}
};

} // namespace motifdeck
