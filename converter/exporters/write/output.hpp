#pragma once

#include "deck/base/error.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>

namespace motifdeck {

constexpr const char *writing_stage = "Writing ranks";

// Calls `fill` with a stream to the file, and throws Error as soon as a write fails.
template <class Fill>
void fill_file(const std::string &path, Fill fill, std::ios::openmode mode = std::ios::trunc) {
    std::ofstream out;
    out.exceptions(std::ios::failbit | std::ios::badbit);
    try {
        out.open(path, std::ios::binary | mode);
        fill(out);
        out.close();
    } catch (const std::ios::failure &) {
        throw Error("cannot write " + path + ": " + std::strerror(errno));
    }
}

} // namespace motifdeck
