#include "calibrate/run_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"

namespace tokenyard {
namespace {

namespace fs = std::filesystem;

bool is_request_log(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / "meta.json", ignored) &&
         fs::exists(folder / "requests.jsonl", ignored);
}

void read_one(const fs::path& path, std::span<const RunSetting> settings, RecordingParts parts,
              RunFiles& into) {
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (is_request_log(path)) return read_request_log(path, settings, into);
  if ((path.filename() == "meta.json" || path.filename() == "requests.jsonl") &&
      is_request_log(folder)) {
    return read_request_log(folder, settings, into);
  }
  if (is_recording(path)) return read_recording(path, parts, into);
  if (lower(path.extension().string()) == ".json") return read_bench_results(path, settings, into);
  read_run_table(path, settings, into);
}

// `vllm bench serve` writes a second file in PyTorch's format beside each result, if asked to.
std::vector<fs::path> results_in(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = lower(entry.path().filename().string());
    const bool result =
        name.ends_with(".csv") || (name.ends_with(".json") && !name.ends_with(".pytorch.json"));
    if (!name.starts_with('.') && (result || is_request_log(entry))) paths.push_back(entry);
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

void RunFiles::add(RunRecord run) {
  if (runs.size() == kMaxRuns) {
    throw Error(fmt::format("{}: there are more than the limit of {} runs", run.source, kMaxRuns),
                "split them up");
  }
  runs.push_back(std::move(run));
}

RunFiles read_run_files(std::span<const std::string> paths, std::span<const RunSetting> settings,
                        RecordingParts parts) {
  RunFiles files;
  for (const std::string& path : paths) {
    const size_t before = files.runs.size();
    std::error_code ignored;
    const bool several = fs::is_directory(path, ignored) && !is_request_log(path);
    for (const fs::path& one : several ? results_in(path) : std::vector<fs::path>{path}) {
      read_one(one, settings, parts, files);
    }
    if (files.runs.size() > before) continue;
    throw Error(
        printable(path) + " has no runs",
        "give a table with a row for each run, or what `vllm bench serve --save-result` wrote");
  }
  return files;
}

}  // namespace tokenyard
