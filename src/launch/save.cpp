#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/random.h"
#include "base/text.h"
#include "io/file.h"
#include "launch/launch.h"

namespace tokenyard {
namespace {

namespace fs = std::filesystem;

// It lists what we wrote, with hashes, which is how our files are told from the user's.
constexpr const char* kLedgerName = ".tokenyard-files";
constexpr std::string_view kLedgerHeading = "tokenyard launch files 1";
constexpr size_t kLargestFile = size_t{1} << 30;

using Ledger = std::set<std::pair<std::string, std::string>>;  // Names and hashes.

std::string hash_of(std::string_view text) { return fmt::format("{:016x}", hash_text(text)); }

fs::file_status status_of(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored);
}

Error in_the_way(const fs::path& path, std::string_view why) {
  return {fmt::format("{} is in the way: {}", printable(path.string()), why),
          "move it, or choose another --save-dir"};
}

Ledger read_ledger(const fs::path& path) {
  if (!fs::exists(status_of(path))) return {};
  const std::string text = fs::is_regular_file(status_of(path)) ? read_file(path, 1 << 20) : "";
  const std::vector<std::string_view> lines = split(text, '\n');
  if (lines.empty() || lines[0] != kLedgerHeading) throw in_the_way(path, "it is not our list");
  Ledger ledger;
  for (const std::string_view line : lines) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() == 2 && fields[0].find('/') == std::string_view::npos)
      ledger.emplace(fields[0], fields[1]);
  }
  return ledger;
}

void write_ledger(const fs::path& path, const Ledger& ledger) {
  std::string text = fmt::format("{}\n", kLedgerHeading);
  for (const auto& [name, hash] : ledger) text += fmt::format("{} {}\n", name, hash);
  write_file(path, text);
}

void check(const std::error_code& error, const char* action, const fs::path& path) {
  if (!error) return;
  throw Error(fmt::format("cannot {} {}: {}", action, printable(path.string()), error.message()),
              "give --save-dir a folder that you can write to");
}

// Whoever may read it may run it.
void make_executable(const fs::path& path) {
  std::error_code error;
  const auto readers = static_cast<unsigned>(status_of(path).permissions()) & 0444U;
  fs::permissions(path, static_cast<fs::perms>(readers >> 2), fs::perm_options::add, error);
  check(error, "change the mode of", path);
}

}  // namespace

void save_launch_files(const LaunchFiles& launch, const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  check(error, "create", folder);

  const Ledger before = read_ledger(folder / kLedgerName);
  Ledger after;
  for (const LaunchFile& file : launch.files) after.emplace(file.name, hash_of(file.text));
  Ledger both = before;
  both.insert(after.begin(), after.end());

  // An edited file that this plan has no use for is refused too: left, it would mislead.
  for (const auto& entry : both) {
    const fs::path path = folder / entry.first;
    if (!fs::exists(status_of(path))) continue;
    if (!fs::is_regular_file(status_of(path)) ||
        !both.contains({entry.first, hash_of(read_file(path, kLargestFile))})) {
      throw in_the_way(path, "it is not a plan's, or it has been edited");
    }
  }

  // Both plans are listed meanwhile, so that an interrupted save can be repeated.
  write_ledger(folder / kLedgerName, both);
  for (const auto& entry : before) {
    if (std::ranges::count(launch.files, entry.first, &LaunchFile::name) > 0) continue;
    fs::remove(folder / entry.first, error);
    check(error, "remove", folder / entry.first);
  }
  for (const LaunchFile& file : launch.files) {
    write_file(folder / file.name, file.text);
    if (file.is_script()) make_executable(folder / file.name);
  }
  write_ledger(folder / kLedgerName, after);
}

}  // namespace tokenyard
