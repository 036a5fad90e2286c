#pragma once

#include <string>
#include <string_view>

namespace tokenyard {

// In lower-case hexadecimal, as sha256sum prints it.
std::string sha256(std::string_view bytes);

bool is_sha256(std::string_view text);

}  // namespace tokenyard
