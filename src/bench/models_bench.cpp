#include "bench/models_bench.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "io/file.h"
#include "io/format.h"
#include "io/json.h"
#include "io/toml.h"

namespace tokenyard {
namespace {

using vision::Framework;
using vision::Measurement;
using vision::name_in;

constexpr int kStepsForMemory = 2;  // Adam's state exists from the second on.
constexpr size_t kLargestProfile = 1 << 20;
constexpr const char* kInstallHint =
    "pip install torch tensorflow, or name a Python that has one with --python; `tokenyard bench "
    "report --gpu t4` predicts without them";

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 && name[0] != 0 ? name.data() : "unknown";
}

std::vector<int> other_batch_sizes(int size) {
  return size >= 4 ? std::vector{size / 4, size / 2} : std::vector{2 * size, 4 * size};
}

class ModelsRun {
 public:
  ModelsRun(const ModelsSetup& setup, const Frameworks& frameworks, const ModelsListener& listener)
      : setup_(setup), frameworks_(frameworks), listener_(listener) {}

  vision::Results run() && {
    find_frameworks();
    for (const std::optional<int> place :
         setup_.devices.empty() ? places_present() : setup_.devices)
      add_device(place);
    std::vector<Measurement> plan = planned();
    for (Measurement& each : plan) {
      const vision::Job& job = each.of.job;
      listener_.progress(fmt::format(
          "Case {} of {}: {} {}, batch {}, {} {}", results_.measurements.size() + 1, plan.size(),
          name_in(vision::kNetworks, job.network), name_in(vision::kTasks, job.task),
          job.batch_size, name_in(vision::kModes, each.of.mode),
          name_in(vision::kFrameworks, each.of.framework)));
      measure(each);
      results_.measurements.push_back(each);
      listener_.on_case(results_);
    }
    return std::move(results_);
  }

 private:
  struct Installed {
    std::string version;
    std::vector<std::string> gpus;
  };

  void find_frameworks() {
    listener_.progress("Looking for frameworks and devices");
    for (const Framework framework : {Framework::kPyTorch, Framework::kTensorFlow}) {
      const bool named = std::ranges::count(setup_.frameworks, framework) > 0;
      if (!named && !setup_.frameworks.empty()) continue;
      const std::string& name = name_in(vision::kFrameworks, framework);
      if (frameworks_.has(framework)) {
        const nlohmann::json found = run_benchmark(frameworks_.case_runner(framework),
                                                   "check that Python can import " + name);
        installed_[framework] = {found.at("version"), found.at("gpus")};
      } else if (named) {
        throw Error("no Python here has " + name, kInstallHint);
      } else {
        listener_.note(name + " is not installed, and is left out");
      }
    }
    if (installed_.empty()) throw Error("no Python here has PyTorch or TensorFlow", kInstallHint);
  }

  std::optional<std::string> gpu_name(int index) const {
    for (const auto& [framework, installed] : installed_) {
      if (index < std::ssize(installed.gpus)) return installed.gpus[index];
    }
    return std::nullopt;
  }

  // One of each kind.
  std::vector<std::optional<int>> places_present() const {
    std::vector<std::optional<int>> places = {std::nullopt};
    std::set<std::string> seen;
    for (int index = 0; gpu_name(index); ++index) {
      if (seen.insert(*gpu_name(index)).second) places.emplace_back(index);
    }
    return places;
  }

  void add_device(std::optional<int> place) {
    const std::optional<std::string> name = place ? gpu_name(*place) : std::nullopt;
    if (place && !name) {
      throw Error(fmt::format("no framework here sees the GPU cuda:{}", *place),
                  "check nvidia-smi, and that the framework is a CUDA build");
    }
    vision::Device device{.host = host_name(), .profile = profile_of(place, name)};
    if (!device.profile.empty()) device.gpu = parse_gpu(device.profile, "the device's profile");
    device.name = device.gpu ? device.gpu->name : *name;
    if (device.gpu) device.gpu->id = device.name;
    for (const auto& [framework, installed] : installed_) {
      const std::string& known_as = name_in(vision::kFrameworks, framework);
      if (!place || *place < std::ssize(installed.gpus)) {
        device.versions[known_as] = installed.version;
      } else {
        listener_.note(fmt::format("{} does not see {}", known_as, device.name));
      }
    }
    results_.devices.push_back(std::move(device));
    places_.push_back(place);
  }

  std::string profile_of(std::optional<int> place, const std::optional<std::string>& name) const {
    for (const std::string& path : setup_.profiles) {
      std::string text = read_text(path, kLargestProfile);
      const Settings file = parse_toml(text, printable(path));
      if (place ? file.text("name") == name : file.integer("threads", 1, 1024) == setup_.threads)
        return text;
    }
    if (place && !can_measure_cuda()) {
      const bool known = is_gpu_preset(*name);
      listener_.note(fmt::format("this build cannot measure {}, so it has {}", *name,
                                 known ? "its preset's predictions" : "no predictions"));
      return known
                 ? fmt::format("base = \"{}\"\nname = {}\n", load_gpu(*name).id, json_string(*name))
                 : "";
    }
    const DeviceBench bench =
        run_device_bench({place, setup_.threads}, &frameworks_, listener_.progress);
    for (const std::string& note : bench.notes) listener_.note(note);
    return bench.file_text();
  }

  // Eager cases come first, while the profile is fresh.
  std::vector<Measurement> planned() const {
    std::vector<Measurement> plan;
    std::vector<Measurement> sweep;
    for (int device = 0; device < std::ssize(places_); ++device) {
      for (const vision::Mode mode : setup_.modes) {
        for (const auto& [framework, installed] : installed_) {
          if (!results_.devices[device].versions.contains(name_in(vision::kFrameworks, framework)))
            continue;
          for (const vision::Job& job : setup_.jobs) {
            vision::Case one{job, device, framework, mode, setup_.keeps_memory || places_[device]};
            plan.push_back({one});
            if (!setup_.sweeps || job.task != vision::Task::kTrain || mode != vision::Mode::kEager)
              continue;
            for (const int size : other_batch_sizes(job.batch_size)) {
              one.job.batch_size = size;
              sweep.push_back({one, true});
            }
          }
        }
      }
    }
    for (const Measurement& extra : sweep) {
      if (std::ranges::count(plan, extra.of, &Measurement::of) == 0) plan.push_back(extra);
    }
    return plan;
  }

  std::vector<std::string> command_for(const Measurement& wanted) const {
    const vision::Case& of = wanted.of;
    std::vector<std::string> words = frameworks_.case_runner(of.framework);
    const auto add = [&](const char* name, const auto& value) {
      words.push_back(fmt::format("--{}={}", name, value));
    };
    add("network", name_in(vision::kNetworks, of.job.network));
    add("task", name_in(vision::kTasks, of.job.task));
    add("mode", name_in(vision::kModes, of.mode));
    add("image-size", of.job.image_size);
    add("batch-size", of.job.batch_size);
    add("threads", setup_.threads);
    add("seed", setup_.seed);
    add("steps", wanted.for_memory ? kStepsForMemory : setup_.steps);
    add("seconds", wanted.for_memory ? 0 : setup_.seconds);
    if (const auto index = places_[of.device]) add("gpu", *index);
    if (setup_.limit_bytes) add("max-bytes", *setup_.limit_bytes);
    if (of.keeps_memory) words.emplace_back("--keep-memory");
    return words;
  }

  void measure(Measurement& into) const {
    using vision::Status;
    const ProcessResult result =
        run_process(command_for(into), from_seconds(setup_.limit_s), kMostBenchOutput);
    const std::optional<nlohmann::json> found = answer_in(result);
    if (!found) {
      // That signal is how the kernel frees memory.
      into.status = result.timed_out           ? Status::kTimedOut
                    : result.signal == SIGKILL ? Status::kOutOfMemory
                                               : Status::kFailed;
      if (into.status == Status::kFailed) into.cause = last_words(result);
      return;
    }
    const auto* status =
        std::ranges::find(vision::kStatuses, found->at("status").get<std::string>());
    into.status = static_cast<Status>(status - vision::kStatuses.begin());
    into.cause = found->value("cause", "");
    if (into.status != Status::kOk) return;
    vision::Timing& timing = into.timing.emplace(
        vision::summarise(found->at("times_s"), found->at("losses").get<std::vector<double>>()));
    timing.parameters = found->at("parameters");
    timing.first_step_s = found->at("first_step_s");
    timing.peak_bytes = found->at("peak_bytes");
    timing.outputs = found->at("outputs").get<std::vector<double>>();
  }

  const ModelsSetup& setup_;
  const Frameworks& frameworks_;
  const ModelsListener& listener_;
  std::map<Framework, Installed> installed_;
  std::vector<std::optional<int>> places_;  // Of the results' devices.
  vision::Results results_;
};

}  // namespace

vision::Results run_models_bench(const ModelsSetup& setup, const Frameworks& frameworks,
                                 const ModelsListener& listener) {
  return ModelsRun(setup, frameworks, listener).run();
}

}  // namespace tokenyard
