#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/distribution.h"
#include "calibrate/measured.h"
#include "io/settings.h"

// Readers of benchmark results. They say what was run in the words of the command line's flags.

namespace tokenyard {

// A flag that a file may set, by any of its names.
struct RunSetting {
  enum class Kind { kText, kWhole, kNumber };

  std::vector<std::string> names;  // The flag's own first.
  Kind kind = Kind::kText;
};

struct RunRecord {
  std::string source;
  Settings settings;
  std::shared_ptr<const Trace> trace;  // If the requests were recorded one by one.
  std::string harness;
  MeanLatencies measured;
  bool is_recording = false;  // Its model is then only what clients called it.
};

// Into which runs a gateway's recording is parted. A fit learns more from episodes.h's.
enum class RecordingParts { kByPolicy, kByEpisode };

struct RunFiles {
  static constexpr size_t kMaxRuns = 100'000;

  std::vector<RunRecord> runs;
  std::vector<std::string> notes;  // What was ignored, for the user to see.

  void add(RunRecord run);
};

// Each path is a table, a result of `vllm bench serve`, a trace that `serve` recorded, a folder
// with meta.json and requests.jsonl, or a folder of those. Throws Error.
RunFiles read_run_files(std::span<const std::string> paths, std::span<const RunSetting> settings,
                        RecordingParts parts = RecordingParts::kByPolicy);

// The formats.
void read_run_table(const std::string& path, std::span<const RunSetting> settings, RunFiles& into);
void read_bench_results(const std::string& path, std::span<const RunSetting> settings,
                        RunFiles& into);
void read_request_log(const std::string& folder, std::span<const RunSetting> settings,
                      RunFiles& into);
bool is_recording(const std::string& path);
void read_recording(const std::string& path, RecordingParts parts, RunFiles& into);

}  // namespace tokenyard
