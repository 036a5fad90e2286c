#include "bench/programs.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "io/format.h"
#include "io/installation.h"
#include "io/json.h"
#include "io/process.h"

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

nlohmann::json run_benchmark(const std::vector<std::string>& words, Nanos limit) {
  const ProcessResult result = run_process(words, limit);
  const std::optional<std::string> answer = line_after(result.output, "{");
  if (result.succeeded && answer) return parse_json("{" + *answer, words[0]);
  if (result.timed_out) {
    throw Error("the benchmark took over " + duration_text(1.0 * limit / kSecond),
                "use fewer tokens");
  }
  const std::string last_words =
      result.output.substr(result.output.size() - std::min<size_t>(result.output.size(), 600));
  throw Error(printable(line_after(result.output, "error: ")
                            .value_or("the benchmark ended early: " + last_words)),
              printable(line_after(result.output, "hint: ")
                            .value_or("if memory ran out, use fewer tokens or ranks")));
}

}  // namespace tokenyard
