#include "policy/source.h"

#include <boost/algorithm/string/replace.hpp>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "io/embedded.h"

namespace tokenyard {

std::span<const EmbeddedFile> interface_headers();
std::span<const EmbeddedFile> policy_sources();
std::span<const EmbeddedFile> starter_sources();

namespace {

// Those of policies/. Each includes only ones that come after it.
constexpr std::array<std::string_view, 4> kSharedHeaders = {"cache", "game", "line", "common"};

// In a folder that cannot hold a header of its own.
constexpr std::string_view kNowhere = "/dev/null/";

std::string_view policy_text(std::string_view name) {
  const std::span<const EmbeddedFile> files = policy_sources();
  const auto file = std::ranges::find(
      files, fold_name(name), [](const EmbeddedFile& each) { return fold_name(each.name); });
  TY_CHECK(file != files.end());
  return file->text;
}

CSource as_policy(std::filesystem::path path, std::string text) {
  CSource source{std::move(path),
                 std::move(text),
                 {{"tokenyard/policy.h", policy_header()}},
                 {"ty_info", "ty_route", "ty_scale"}};
  for (const std::string_view name : kSharedHeaders)
    source.headers.emplace_back(std::string(name) + ".h", policy_text(name));
  return source;
}

}  // namespace

CSource policy_source(const std::filesystem::path& path) {
  return as_policy(path, read_c_file(path));
}

CSource sealed_policy_source(std::string text) {
  CSource source = as_policy("policy.c", std::move(text));
  source.sealed = true;
  return source;
}

std::string_view built_in_source(const Policy& built_in) {
  return policy_text(built_in.info->name);
}

std::string_view policy_header() { return interface_headers().front().text; }

std::string standalone(std::string text) {
  constexpr std::string_view kGuard = "#pragma once\n\n";
  for (const std::string_view name : kSharedHeaders) {
    const std::string line = "#include \"" + std::string(name) + ".h\"\n";
    std::string header = "\n" + std::string(policy_text(name));
    header.erase(header.find(kGuard), kGuard.size());
    for (size_t at = 0; (at = text.find(line, at)) != std::string::npos; header.clear())
      text.replace(at, line.size(), header);
  }
  return text;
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
  boost::replace_all(text, "@NAME@", starter_name(path));
  // Without its folder it has no slash, and so cannot end the comment that it is in.
  boost::replace_all(text, "@FILE@", printable(shell_word(path.filename().string())));
  return text;
}

Policy sandboxed_twin(const Policy& built_in) {
  const CSource source = as_policy(std::string(kNowhere) + built_in.info->name + ".c",
                                   std::string(built_in_source(built_in)));
  return load_policy(compile_cached(source), built_in.changed_constants());
}

}  // namespace tokenyard
