#pragma once

#include <string>
#include <string_view>

namespace motifdeck {

// In hexadecimal, as sha256sum prints it. A vendor's build can rely on no library for this.
std::string sha256(std::string_view bytes);

} // namespace motifdeck
