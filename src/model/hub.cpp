#include "model/hub.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/text.h"
#include "io/download.h"
#include "io/environment.h"
#include "io/file.h"

namespace tokenyard {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestSmallFile = 4096;

std::optional<fs::path> path_variable(const char* name) {
  const auto value = environment(name);
  if (value && value->starts_with("~/"))
    return environment("HOME").value_or("~") + value->substr(1);
  return value;
}

fs::path hub_home() {
  if (const auto home = path_variable("HF_HOME")) return *home;
  const fs::path user = path_variable("HOME").value_or("~");
  return path_variable("XDG_CACHE_HOME").value_or(user / ".cache") / "huggingface";
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

std::string first_line(const fs::path& path) {
  return is_file(path) ? std::string(split(read_file(path, kLargestSmallFile), '\n')[0]) : "";
}

std::string token() {
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    if (const auto value = environment(name)) return *value;
  }
  return first_line(path_variable("HF_TOKEN_PATH").value_or(hub_home() / "token"));
}

bool offline() {
  const std::string value = lower(environment("HF_HUB_OFFLINE").value_or(""));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

// These are safe both in a URL and as the name of a file.
bool is_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  return !name.empty() && name.size() <= 96 && name[0] != '.' && name[0] != '-' &&
         std::all_of(name.begin(), name.end(), allowed);
}

std::string replace_slashes(std::string_view text, std::string_view replacement) {
  const std::vector<std::string_view> parts = split(text, '/');
  return join(std::vector<std::string>(parts.begin(), parts.end()), replacement);
}

std::string url_of(const HubId& id, const std::string& file) {
  std::string endpoint = environment("HF_ENDPOINT").value_or("https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  if (endpoint.find("://") == std::string::npos) endpoint.insert(0, "https://");
  return fmt::format("{}/{}/resolve/{}/{}", endpoint, id.repository,
                     replace_slashes(id.revision, "%2F"), file);
}

Error refusal(const HubId& id, const std::string& file, int status) {
  const std::string start =
      fmt::format("the hub answered {} for {} of {}", status, file, quote(id.repository));
  // Without a token, the hub does not tell a private repository from one that does not exist.
  if (status == 401 || status == 403) {
    return {start + ": the model is gated or private, or does not exist",
            token().empty() ? "check the id; for a gated model, accept its terms and set HF_TOKEN"
                            : "check the id, that HF_TOKEN is valid, and that its account has "
                              "accepted the model's terms"};
  }
  if (status == 404) {
    return {start + " at revision " + quote(id.revision) + ": not found, nor is it a local path",
            "check the id and revision; for a GGUF repository, download a file and give its path"};
  }
  return {start, "try again later, check HF_ENDPOINT, or give a local config.json"};
}

Download get(const HubId& id, const std::string& file) {
  try {
    return download(url_of(id, file),
                    {.limit_bytes = kLargestConfigBytes, .bearer_token = token()});
  } catch (const Error& error) {
    throw Error(error.what(), error.hint() +
                                  "; or give a preset or a local config.json, or set "
                                  "HF_ENDPOINT to a mirror");
  }
}

}  // namespace

std::optional<HubId> parse_hub_id(std::string_view text) {
  const size_t at = text.find('@');
  HubId id{.repository = std::string(text.substr(0, at))};
  if (at != std::string_view::npos) id.revision = text.substr(at + 1);
  const std::vector<std::string_view> names = split(id.repository, '/');
  const std::vector<std::string_view> revision = split(id.revision, '/');
  const bool valid = names.size() == 2 && text.find_first_of(" \t\n\v\f\r") == std::string::npos &&
                     std::all_of(names.begin(), names.end(), is_name) &&
                     std::all_of(revision.begin(), revision.end(), is_name);
  return valid ? std::optional(id) : std::nullopt;
}

std::optional<fs::path> find_snapshot(const fs::path& repository, const std::string& revision) {
  const std::string commit = first_line(repository / "refs" / revision);
  const fs::path snapshot = repository / "snapshots" / (is_name(commit) ? commit : revision);
  return is_file(snapshot / "config.json") ? std::optional(snapshot) : std::nullopt;
}

std::optional<fs::path> find_in_hub_cache(const HubId& id) {
  const fs::path cache =
      path_variable("HF_HUB_CACHE")
          .value_or(path_variable("HUGGINGFACE_HUB_CACHE").value_or(hub_home() / "hub"));
  return find_snapshot(cache / ("models--" + replace_slashes(id.repository, "--")), id.revision);
}

std::string download_config(const HubId& id) {
  if (offline()) {
    throw Error(quote(id.repository) +
                    " is neither a local path nor in the Hugging Face cache, "
                    "and HF_HUB_OFFLINE is set",
                "unset HF_HUB_OFFLINE, or give a preset or a local config.json");
  }
  Download answer = get(id, "config.json");
  if (answer.status != 200) throw refusal(id, "config.json", answer.status);
  return std::move(answer.body);
}

Checkpoint hub_checkpoint(const HubId& id, std::string_view config) {
  const auto sibling = [id](const std::string& file) -> std::optional<Fields> {
    const Download answer = get(id, file);
    if (answer.status == 404) return std::nullopt;
    if (answer.status != 200) throw refusal(id, file, answer.status);
    return Fields::parse(answer.body, id.repository + "/" + file);
  };
  return {id.repository, Fields::parse(config, id.repository + "/config.json"), sibling};
}

}  // namespace tokenyard
