#include "policy/source.h"

#include <algorithm>

#include "base/text.h"
#include "io/embedded.h"

namespace tokenyard {

std::span<const EmbeddedFile> interface_headers();
std::span<const EmbeddedFile> policy_sources();
std::span<const EmbeddedFile> starter_sources();

namespace {

std::string_view policy_text(std::string_view name) {
  const std::span<const EmbeddedFile> files = policy_sources();
  const auto file = std::ranges::find(
      files, fold_name(name), [](const EmbeddedFile& each) { return fold_name(each.name); });
  TY_CHECK(file != files.end());
  return file->text;
}

CSource as_policy(std::filesystem::path path, std::string text) {
  return {std::move(path),
          std::move(text),
          {{"tokenyard/policy.h", interface_headers().front().text},
           {"common.h", policy_text("common")},
           {"game.h", policy_text("game")}},
          {"ty_info", "ty_route", "ty_scale"}};
}

}  // namespace

CSource policy_source(const std::filesystem::path& path) {
  return as_policy(path, read_c_file(path));
}

std::string starter_name(const std::filesystem::path& path) {
  std::string name;
  for (const char c : lower(path.stem().string())) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
    if (plain || (!name.empty() && !name.ends_with('-'))) name += plain ? c : '-';
  }
  name.resize(std::min(name.size(), sizeof(ty_policy_info::name) - 1));
  if (name.ends_with('-')) name.pop_back();
  return name.empty() ? "my-policy" : name;
}

std::string starter_policy(const std::filesystem::path& path) {
  std::string text(starter_sources().front().text);
  const auto fill = [&](std::string_view blank, const std::string& value) {
    for (size_t at = 0; (at = text.find(blank, at)) != std::string::npos; at += value.size()) {
      text.replace(at, blank.size(), value);
    }
  };
  fill("@NAME@", starter_name(path));
  // Without its folder it has no slash, and so cannot end the comment that it is in.
  fill("@FILE@", printable(shell_word(path.filename().string())));
  return text;
}

Policy sandboxed_twin(const Policy& built_in) {
  // In a folder that cannot hold a common.h of its own.
  const std::string name = built_in.info->name;
  const CSource source = as_policy("/dev/null/" + name + ".c", std::string(policy_text(name)));
  return load_policy(compile_cached(source), built_in.changed_constants());
}

}  // namespace tokenyard
