#include "astra/export.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "astra/chakra.h"
#include "astra/simulator_files.h"
#include "astra/text_format.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "io/file.h"

namespace tokenyard::astra {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostNodes = 100'000'000;    // About 12 GB.
constexpr size_t kMostSimulatorGroups = 2147;  // It multiplies their numbers by a million, as ints.

// Those of one export, none of which may be one that it read.
class Outputs {
 public:
  explicit Outputs(const std::vector<std::string>& inputs) : inputs_(inputs) {}

  std::string add(const std::string& path, std::string_view bytes) {
    std::error_code ignored;
    if (fs::exists(path, ignored)) {
      for (const std::string& input : inputs_) {
        if (!fs::equivalent(path, input, ignored)) continue;
        throw Error("--out would replace the input " + quote(input), "choose another name");
      }
    }
    files_.add(path, bytes);
    return path;
  }

  void commit() { files_.commit(); }

 private:
  const std::vector<std::string>& inputs_;
  FileSet files_;
};

std::string path_for(const Destination& destination, const std::string& model) {
  std::error_code ignored;
  if (!destination.path.ends_with('/') && !fs::is_directory(destination.path, ignored))
    return destination.path;
  const std::string name = fs::path(plain_name(model)).filename();
  return fs::path(destination.path) /
         (plain_name(name) + (destination.format == Format::kText ? ".txt" : ""));
}

std::string trace_path(const std::string& prefix, int rank) {
  return fmt::format("{}.{}.et", prefix, rank);
}

// Tools that read a whole folder would take them for further ranks of this export.
void remove_surplus_traces(const std::string& prefix, Workload& workload) {
  const std::string header = chakra_header();
  std::error_code ignored;
  int rank = workload.training.gpus();
  for (;; ++rank) {
    const std::string path = trace_path(prefix, rank);
    if (!fs::is_regular_file(path, ignored)) break;
    std::string start(header.size(), '\0');
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
    if (start == header && fs::remove(path, ignored)) continue;
    workload.notes.push_back(quote(path) + " is not a part of this export");
    break;
  }
  if (const int removed = rank - workload.training.gpus(); removed > 0)
    workload.notes.push_back(fmt::format("removed {} more traces of an earlier export", removed));
}

void note_simulator_limits(const std::string& prefix, const GroupNumbers& groups,
                           Workload& workload) {
  const Training& training = workload.training;
  std::vector<std::string>& notes = workload.notes;
  if (training.gpus() == 1) notes.emplace_back("ASTRA-sim needs two GPUs or more; see --dp");
  if (training.gpus() > training.gpu.linked_gpus &&
      training.gpus() % training.gpu.linked_gpus != 0) {
    const std::vector<int> sizes = network_dimensions(training);
    notes.push_back(fmt::format(
        "{} GPUs do not fill nodes of {}, and ASTRA-sim's are all alike, so the network file has "
        "nodes of {}",
        training.gpus(), training.gpu.linked_gpus, sizes.size() > 1 ? sizes[0] : 1));
  }
  if (prefix.find("empty") != std::string::npos)
    notes.emplace_back("ASTRA-sim ignores a file of groups that has \"empty\" in its path");
  if (groups.all().size() > kMostSimulatorGroups) {
    notes.push_back(fmt::format("ASTRA-sim's counters overflow past {} groups, and there are {}",
                                kMostSimulatorGroups, groups.all().size()));
  }
}

void write_chakra(const std::vector<Program>& programs, const std::string& prefix, Outputs& files,
                  const std::function<void(int, int)>& on_file, Export& result) {
  const Training& training = result.workload.training;
  int64_t nodes = 0;
  for (const Program& program : programs) nodes += std::ssize(program) * training.tp * training.dp;
  if (nodes > kMostNodes) {
    throw Error(
        fmt::format("the traces would have {} nodes, and the limit is {}", nodes, kMostNodes),
        "use fewer --micro-batches, or a smaller --dp");
  }
  GroupNumbers groups;
  for (int rank = 0; rank < training.gpus(); ++rank) {
    check_interrupt();
    if (on_file) on_file(rank, training.gpus());
    const Program& program = programs[stage_of(rank, training)];
    result.workload_files.push_back(
        files.add(trace_path(prefix, rank), chakra_trace(result.workload, program, rank, groups)));
  }
  result.command = {"AstraSim_Analytical_Congestion_Unaware", "--workload-configuration=" + prefix};
  const auto add = [&](const char* flag, const char* suffix, const std::string& text) {
    result.other_files.push_back(files.add(prefix + suffix, text));
    result.command.push_back(fmt::format("--{}-configuration={}{}", flag, prefix, suffix));
  };
  add("comm-group", ".comm_groups.json", groups_json(groups));
  add("system", ".system.json", system_json(training));
  add("network", ".network.yml", network_yaml(training));
  add("remote-memory", ".remote_memory.json", remote_memory_json());
  files.commit();
  remove_surplus_traces(prefix, result.workload);
  note_simulator_limits(prefix, groups, result.workload);
}

}  // namespace

Export write_workload(Workload workload, const Destination& destination,
                      const std::function<void(int, int)>& on_file) {
  const std::vector<Program> programs = make_programs(workload);
  const Estimate times = estimate(programs, workload.training);
  const std::string path = path_for(destination, workload.name);
  Export result{std::move(workload), destination.format, times};
  Outputs files(destination.inputs);
  if (destination.format == Format::kChakra) {
    write_chakra(programs, path, files, on_file, result);
  } else {
    result.workload_files = {files.add(path, text_workload(result.workload))};
    if (result.workload.training.sharded) {
      result.workload.notes.emplace_back(
          "the text format cannot overlap sharding with compute, so ASTRA-sim's time will be "
          "longer than the estimate");
    }
    files.commit();
  }
  return result;
}

}  // namespace tokenyard::astra
