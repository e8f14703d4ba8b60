#pragma once

namespace motifdeck {

// The version in pyproject.toml, which a bundle does not have. A test keeps the two equal.
constexpr const char *version = "0.1.0";

} // namespace motifdeck
