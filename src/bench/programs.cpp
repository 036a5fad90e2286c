#include "bench/programs.h"

#include <nlohmann/json.hpp>

#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "io/format.h"
#include "io/installation.h"
#include "io/json.h"

namespace tokenyard {
namespace {

// Launchers add lines of their own.
std::optional<std::string> line_after(std::string_view output, std::string_view start) {
  for (const std::string_view line : split(output, '\n')) {
    if (line.starts_with(start)) return std::string(line.substr(start.size()));
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_benchmark(const std::string& name) {
  std::vector<std::filesystem::path> folders = package_folders();
  for (std::filesystem::path& folder : folders) folder /= "tokenyard/lib";
  folders.push_back(installation_prefix() / "bin");
  for (const std::filesystem::path& folder : folders) {
    std::error_code ignored;
    if (folder.is_absolute() && exists(folder / name, ignored)) return folder / name;
  }
  return std::nullopt;
}

std::optional<std::filesystem::path> find_python() {
  for (const std::filesystem::path& environment : python_environments()) {
    if (auto python = find_program(environment / "bin/python3")) return python;
  }
  return find_program("python3");
}

bool has_modules(const std::string& python, const std::vector<std::string>& modules) {
  // Without the first entry of its path, which is the working folder.
  std::vector<std::string> words = {
      python, "-c",
      "import sys; sys.path = [p for p in sys.path if p]; from importlib.util import find_spec; "
      "assert all(map(find_spec, sys.argv[1:]))"};
  words.insert(words.end(), modules.begin(), modules.end());
  return run_process(words, 60 * kSecond).succeeded;
}

std::optional<nlohmann::json> answer_in(const ProcessResult& result) {
  const std::optional<std::string> answer = line_after(result.output, "{\"");
  if (!result.succeeded || !answer) return std::nullopt;
  return parse_json("{\"" + *answer, "a benchmark's answer");
}

std::string last_words(const ProcessResult& result) {
  const std::string_view output = trim(result.output);
  const std::string words(output.substr(output.size() - std::min<size_t>(output.size(), 600)));
  return result.signal != 0 ? words + " (" + strsignal(result.signal) + ")" : words;
}

nlohmann::json run_benchmark(const std::vector<std::string>& words, const std::string& hint,
                             Nanos limit) {
  const ProcessResult result = run_process(words, limit, kMostBenchOutput);
  if (auto answer = answer_in(result)) return std::move(*answer);
  if (result.timed_out)
    throw Error("the benchmark took over " + duration_text(to_seconds(limit)), hint);
  throw Error(printable(line_after(result.output, "error: ")
                            .value_or("the benchmark ended early: " + last_words(result))),
              printable(line_after(result.output, "hint: ").value_or(hint)));
}

}  // namespace tokenyard
