#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "io/settings.h"

namespace tokenyard {

// Keys inside tables get dotted names. `source` names the text in errors. Both throw Error.
Settings parse_toml(std::string_view text, const std::string& source);

// These may say `version = N`, up to `newest_version`; that key is not returned.
Settings parse_toml(std::string_view text, const std::string& source, int newest_version);
Settings read_toml(const std::filesystem::path& path, int newest_version);

}  // namespace tokenyard
