#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <string>

namespace motifdeck {

// To so many significant digits.
inline std::string formatted(double value, int digits = 9) {
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%.*g", digits, value);
    return text.data();
}

inline std::string counted(int64_t count, const std::string &noun) {
    return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

} // namespace motifdeck
