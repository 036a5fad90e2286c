#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "model/checkpoint.h"

namespace tokenyard {

struct HubId {
  std::string repository;  // "owner/name"
  std::string revision = "main";
};

// Nothing unless `text` has the form owner/name or owner/name@revision.
std::optional<HubId> parse_hub_id(std::string_view text);

// The folder with that revision's config.json, in one repository's folder of the local cache.
std::optional<std::filesystem::path> find_snapshot(const std::filesystem::path& repository,
                                                   const std::string& revision);

// The same, in the cache that the environment names.
std::optional<std::filesystem::path> find_in_hub_cache(const HubId& id);

// The text of config.json. Throws Error if the hub refuses, cannot be reached or is switched off.
std::string download_config(const HubId& id);

// The checkpoint with that config.json, which downloads its other files as they are asked for.
Checkpoint hub_checkpoint(const HubId& id, std::string_view config);

}  // namespace tokenyard
