#include "kernel/workshop.h"

#include <boost/algorithm/string/erase.hpp>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "io/file.h"
#include "io/format.h"
#include "io/json.h"
#include "io/process.h"
#include "lab/conversation.h"

namespace tokenyard::kernel {
namespace {

using Path = std::filesystem::path;

constexpr Nanos kBuildLimit = 600 * kSecond;
constexpr size_t kLargestProduct = 256 << 20;
constexpr size_t kLongestProfile = 3000;

constexpr const char* kCounters =
    "gpu__time_duration.sum,sm__throughput.avg.pct_of_peak_sustained_elapsed,"
    "dram__throughput.avg.pct_of_peak_sustained_elapsed,lts__t_sector_hit_rate.pct,"
    "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed,"
    "sm__warps_active.avg.pct_of_peak_sustained_active,"
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum";

Finding read_finding(std::string_view line) {
  const nlohmann::json json = parse_json(line, "the referee's answer");
  const std::string player = json.at("player");
  return {player.starts_with("peer:") ? player.substr(5) : "start",
          json.at("verdict"),
          json.at("reason"),
          json.at("log"),
          json.at("ms"),
          json.at("calls"),
          json.at("error"),
          json.at("share_checked"),
          json.at("busy_threads"),
          json.at("peak_bytes")};
}

}  // namespace

Workshop::Workshop(Task task, Machine machine)
    : task_(std::move(task)),
      machine_(std::move(machine)),
      harness_(harness_for(task_, machine_.arch)),
      home_(scratch_ / "harness") {}

void Workshop::prepare() {
  if (is_prepared_) return;
  for (const auto& [name, text] : harness_) scratch_.write("harness/" + name, text);
  if (const auto errors = make(home_, machine_.is_emulated ? "emulated_parts" : "parts")) {
    throw Error(
        fmt::format("the harness of {} does not build: {}", printable(task_.name),
                    printable(split(*errors, '\n').front())),
        "mend the task's reference, draws or definitions; the harness needs g++ 12 or later");
  }
  is_prepared_ = true;
}

// Gives the errors, if it fails. Only `out` can be written to.
std::optional<std::string> Workshop::make(const Path& out, const std::string& goal,
                                          std::string* output) const {
  std::vector<std::string> words = {"prlimit",
                                    "--as=12884901888",
                                    fmt::format("--fsize={}", kLargestProduct),
                                    "make",
                                    "--silent",
                                    fmt::format("--jobs={}", machine_.threads),
                                    "OUT=" + out.string(),
                                    "KERNEL=" + (out / task_.kernel_file()).string(),
                                    goal};
  words.insert(words.end(), machine_.make_variables.begin(), machine_.make_variables.end());
  ProcessResult result = run_process(machine_.confine({home_, {home_}, {out}}, words), kBuildLimit);
  boost::erase_all(result.output, out.string() + "/");
  if (output != nullptr) *output = result.output;
  if (result.timed_out) return "the compiler did not end in ten minutes";
  return result.succeeded ? std::nullopt : std::optional(errors_in(result.output));
}

Workshop::Build Workshop::build(const std::string& source) {
  prepare();
  Build made{scratch_ / std::to_string(builds_.size())};
  const auto ends = [&](const char* verdict, std::string reason) {
    made.found.kernel = {.verdict = verdict, .reason = std::move(reason)};
    return made;
  };
  scratch_.write(made.folder / task_.kernel_file(), source);
  std::string output;
  if (const auto errors = make(made.folder, made.folder / "player", &output))
    return ends("not built", *errors);
  if (task_.is_cuda()) made.found.resources = resources_in(output);
  if (const auto header = library_in(read_file(made.folder / "kernel.d", kLargestProduct)))
    return ends("refused", "it includes a library that does the work: " + *header);
  if (machine_.is_emulated) {
    if (const auto what = unemulated_in(read_file(made.folder / "kernel.ptx", kLargestProduct)))
      return ends("not checked", *what + " is not emulated");
    if (source.find("__CUDA_ARCH__") < source.size() || source.find("__CUDACC__") < source.size())
      return ends("not checked",
                  "it tests for CUDA's compiler, so the emulator would run other code");
    if (const auto errors = make(made.folder, made.folder / "emulated"))
      return ends("not checked", "it uses what is not emulated:\n" + *errors);
  }
  made.player = made.folder / (machine_.is_emulated ? "emulated" : "player");
  return made;
}

const Workshop::Build& Workshop::built(const std::string& source) {
  const auto known = builds_.find(source);
  return known != builds_.end() ? known->second : builds_[source] = build(source);
}

std::vector<Finding> Workshop::referee(const std::vector<std::string>& words,
                                       Machine::Access access) const {
  std::vector<std::string> command = {"build/referee", fmt::format("threads={}", machine_.threads),
                                      fmt::format("limit={}", machine_.seconds_for_call),
                                      fmt::format("memory={}", machine_.memory_mib),
                                      "python=" + machine_.python.string()};
  command.insert(command.end(), words.begin(), words.end());
  access.readable.push_back(access.folder = home_);
  access.runs_kernels = true;
  // Each step has its own limit. This one is for a reference that never ends.
  const Nanos limit_ns = from_seconds(600 + 100 * machine_.seconds_for_call);
  const ProcessResult result = run_process(machine_.confine(access, command), limit_ns);
  if (!result.output.starts_with('{') || !result.output.ends_with("}\n")) {
    const std::string cause = result.timed_out        ? "it did not end"
                              : result.output.empty() ? "it crashed"
                                                      : printable(trim(result.output));
    throw Error("the referee failed: " + cause,
                "check the indices in the task's reference, and the free memory");
  }
  std::vector<Finding> findings;
  for (const std::string_view line : split(trim(result.output), '\n'))
    findings.push_back(read_finding(line));
  return findings;
}

// `words` are the referee's options, and then any peers.
Examination Workshop::compete(const Build& made, const std::string& yardstick,
                              std::vector<std::string> words, Machine::Access access) {
  words.insert(words.begin(), made.player);
  access.readable = {made.folder};
  if (!machine_.is_emulated && !yardstick.empty() && &built(yardstick) != &made &&
      !built(yardstick).player.empty()) {
    words.push_back(built(yardstick).player);
    access.readable.push_back(built(yardstick).folder);
  }
  Examination found = made.found;
  found.others = referee(words, access);
  found.kernel = found.others.front();
  found.others.erase(found.others.begin());
  if (found.kernel.verdict != "no device") return found;
  throw Error("the GPU cannot be used: " + printable(trim(found.kernel.log)),
              "check the driver, the free memory and --arch, or give --emulate");
}

Examination Workshop::examine(const std::string& source, const std::string& yardstick) {
  const Build& made = built(source);
  if (made.player.empty()) return made.found;
  return compete(made, yardstick,
                 {machine_.is_emulated ? "timing=0" : "timing=0.4", "checking=0.1"}, {});
}

// Gives what the tool printed.
std::string Workshop::under(const Build& made, std::vector<std::string> tool, const char* timing,
                            bool* passed) const {
  tool.insert(tool.begin(), {timing, "limit=600", "--"});
  tool.push_back(made.player);
  const Finding found = referee(tool, {.writable = {made.folder}}).front();
  if (passed != nullptr) *passed = found.is_right();
  return lab::clipped(found.log, kLongestProfile);
}

void Workshop::sanitize(const Build& made, Examination& found) const {
  found.sanitizer = machine_.sanitizer.empty() ? "not installed" : "no findings";
  if (machine_.sanitizer.empty()) return;
  for (const char* check : {"memcheck", "racecheck", "synccheck"}) {
    bool passed = false;
    const std::string log = under(
        made, {machine_.sanitizer, "--tool", check, "--error-exitcode", "1"}, "timing=0", &passed);
    if (passed) continue;
    found.sanitizer = essence_of_log(log);
    // It can also fail for want of rights, and may not follow Hopper's barriers.
    const auto says = [&](const char* words) { return log.find(words) < log.size(); };
    const bool is_plain = !unemulated_in(read_file(made.folder / "kernel.ptx", kLargestProduct));
    if (says("Invalid __") || (is_plain && (says("Error: Race") || says("Barrier error"))))
      found.kernel = {.verdict = "wrong", .reason = found.sanitizer};
    return;
  }
}

Examination Workshop::certify(const std::string& source, const std::string& yardstick) {
  const Build& made = built(source);
  if (made.player.empty() || machine_.is_emulated) return examine(source, "");
  std::vector<std::string> words = {"timing=3", "checking=20"};
  for (const std::string& library : machine_.libraries) {
    if (task_.peers.contains(library)) words.push_back("peer:" + library);
    if (library == "torch" && task_.category != "gemm") words.emplace_back("peer:copy");
  }
  const Path temporaries = Path(scratch_.write("peers/empty", "")).parent_path();
  Examination found =
      compete(made, yardstick, words, {.writable = {temporaries}, .has_python = true});
  if (!found.kernel.is_right()) return found;
  if (task_.is_cuda()) {
    sanitize(made, found);
  } else if (const auto errors = make(made.folder, "library")) {
    throw Error("kernel.so does not build: " + printable(*errors), "check the room in TMPDIR");
  } else {
    found.library = read_file(made.folder / "kernel.so", kLargestProduct);
  }
  return found;
}

std::string Workshop::profile(const std::string& source) {
  const Examination found = examine(source, "");
  const Finding& own = found.kernel;
  std::string text;
  if (const auto& used = found.resources) {
    text += fmt::format(
        "{} registers for a thread, {} bytes spilled, {} bytes of static shared memory.\n",
        used->registers, used->spill_bytes, used->shared_bytes);
  }
  if (!own.is_right() || own.ms == 0) return text;
  const double operations = task_.operations.at(task_.shape);
  if (operations > 0) text += rounded(operations / own.ms / 1e6) + " GFLOP/s. ";
  text +=
      rounded(task_.bytes_at(task_.shape) / own.ms / 1e6) + " GB/s, if each array moves once.\n";
  const Build& made = built(source);
  if (task_.is_cuda()) {
    if (machine_.profiler.empty()) return text + "Nsight Compute is not installed.\n";
    // By default it would set the GPU's clocks.
    return text + under(made,
                        {machine_.profiler, "--clock-control", "none", "--metrics", kCounters},
                        "timing=1", nullptr);
  }
  text += fmt::format("{:.1f} of {} threads are busy, and it holds {}.\n", own.busy_threads,
                      machine_.threads, bytes_text(own.peak_bytes));
  std::error_code ignored;
  std::string remarks = exists(made.folder / "remarks", ignored)
                            ? read_file(made.folder / "remarks", kLargestProduct)
                            : "";
  boost::erase_all(remarks, made.folder.string() + "/");
  std::vector<std::string> loops;
  for (const std::string_view line : split(remarks, '\n')) {
    if (line.starts_with("kernel.cpp") && std::ranges::count(loops, line) == 0)
      loops.emplace_back(line);
  }
  return text + (loops.empty() ? "The compiler vectorised nothing by itself.\n"
                               : lab::clipped(join(loops, "\n"), kLongestProfile) + "\n");
}

}  // namespace tokenyard::kernel
