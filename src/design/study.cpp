#include "design/study.h"

#include <fmt/core.h>

#include "base/parallel.h"
#include "base/text.h"
#include "io/format.h"
#include "io/sha256.h"
#include "policy/source.h"

namespace tokenyard::design {
namespace {

constexpr Nanos kLeastPatience = 60 * kSecond;
constexpr double kLeastWallSeconds = 20;
constexpr double kMostSlowdown = 200;  // Of a simulation, beside the baseline's.

const char* fault_summary(const Error& error) {
  const auto* fault = dynamic_cast<const PolicyFault*>(&error);
  if (!fault) return "it could not be run";
  return fault->kind == PolicyFault::Kind::kStarvation
             ? "it starves a request, so a gateway would take it out"
             : "it faulted in the sandbox";
}

void check_failures_come(const Run& whole) {
  if (!whole.fleet.scaling || whole.fleet.scaling->failures.empty()) return;
  const Run run = scenario_of(whole, Phase::kTest, 1).runs.front();
  const SimResult result = measure_run(run.fleet, run.workload, {}).result;
  for (const ReplicaFailure& failure : run.fleet.scaling->failures) {
    if (to_seconds(failure.time_ns) < result.summary.duration_s) continue;
    throw Error(fmt::format("a --fail comes after the end of a run, at {} s",
                            rounded(result.summary.duration_s)),
                "a run may be a quarter of the traffic; count the seconds from its start");
  }
}

// Equal results of the baseline stand for an equal fleet, trace, profile and simulator.
std::string fingerprint_of(const Question& question, const Course& training) {
  std::string text = fmt::format("{} {} {}", question.goal.describe(), question.starvation_ns,
                                 question.patience_ns.value_or(0));
  for (const Measurement& run : training.baseline()) {
    const Summary& summary = run.result.summary;
    text += fmt::format(" {} {} {} {}", summary.e2el.mean_ms, summary.ttft.mean_ms,
                        summary.totals.good, run.result.cost);
  }
  return sha256(text).substr(0, 16);
}

}  // namespace

Course::Course(const Question& question, Scenario scenario, bool detail)
    : question_(question), scenario_(std::move(scenario)), baseline_(scenario_.runs.size()) {
  parallel_for(baseline_.size(), question.threads, [&](size_t i) {
    const Run& run = scenario_.runs[i];
    baseline_[i] = measure_run(run.fleet, run.workload,
                               {question.patience_ns.value_or(kNever), HUGE_VAL, detail});
  });
}

Nanos Course::patience_ns(size_t run) const {
  return question_.patience_ns.value_or(std::max(kLeastPatience, 2 * baseline_[run].slowest_ns));
}

std::vector<Measurement> Course::run(const Policy& policy, int threads, bool detail) const {
  std::vector<Measurement> runs(baseline_.size());
  parallel_for(runs.size(), threads, [&](size_t i) {
    Fleet fleet = scenario_.runs[i].fleet;
    fleet.router.policy = policy;
    fleet.router.starvation_ns = question_.starvation_ns;
    const double wall_s = kLeastWallSeconds + kMostSlowdown * baseline_[i].wall_s;
    runs[i] = measure_run(fleet, scenario_.runs[i].workload, {patience_ns(i), wall_s, detail});
  });
  return runs;
}

Study::Study(Question question)
    : question_(std::move(question)),
      training_(question_, scenario_of(question_.whole, Phase::kTraining, question_.seeds), true),
      baseline_artifact_(artifact_of(baseline())),
      fingerprint_(fingerprint_of(question_, training_)) {
  if (training_.baseline().front().result.summary.totals.completed() == 0) {
    throw Error("the baseline completes no request, so there is nothing to compare with",
                "run `tokenyard simulate` with these flags to see why they fail");
  }
  check_failures_come(question_.whole);
  if (baseline().sandboxed()) {
    Policy plain = load_policy(baseline().module_bytes(), "");
    built_.emplace(baseline_artifact_.source, std::move(plain));
  }
}

std::string Study::brief() const {
  const Fleet& fleet = question_.whole.fleet;
  std::string text = fmt::format(
      "A policy in C picks which held request goes to which LLM replica, or holds them. Goal: {}. "
      "The fleet has {} of {} KV-cache tokens each. An engine whose cache is full preempts its "
      "newest request, which loses its work. Output lengths are not known in advance. No request "
      "may be dropped or starved.",
      question_.goal.describe(), count_of(fleet.engines(), "replica"),
      describe_replicas(fleet).front().kv_tokens);
  if (fleet.deployment.engine.priority_scheduling) text += " Engines honour a dispatch's priority.";
  if (fleet.autoscales()) {
    text += fmt::format(" ty_scale may set the count of replicas, which take {:g} s to start.",
                        to_seconds(fleet.scaling->scaler.startup_ns));
  }
  return text;
}

std::string Study::interface() const {
  return fmt::format(
      "The oldest request may wait for {0:g} s while a replica is idle, and be passed over for "
      "{5:g} s. No request may take longer than {1}.\n\n{2}\nAn example:\n\n{3}\nHelpers that a "
      "source "
      "may include as \"cache.h\", \"line.h\" and \"common.h\":\n{4}",
      to_seconds(question_.starvation_ns), duration_text(to_seconds(training_.patience_ns(0))),
      policy_header(), starter_policy("policy.c"),
      standalone("#include \"cache.h\"\n#include \"line.h\"\n"),
      to_seconds(question_.passing_ns()));
}

Policy Study::build(const lab::Artifact& artifact) {
  std::unique_lock lock(mutex_);
  if (!built_.contains(artifact.source)) {
    lock.unlock();
    Policy compiled = load_policy(compile_c(sealed_policy_source(artifact.source)).module, "");
    lock.lock();
    built_.emplace(artifact.source, std::move(compiled));
  }
  const Policy plain = built_.at(artifact.source);
  lock.unlock();
  std::vector<std::string> assignments;
  for (const auto& [name, value] : artifact.constants)
    assignments.push_back(fmt::format("{}={}", name, value));
  return load_policy(plain.module_bytes(), join(assignments, ":"));
}

std::vector<lab::Knob> Study::knobs(const std::string& source) {
  const Policy policy = build({source});
  std::vector<lab::Knob> all;
  for (const ty_constant& each : std::span(policy.info->constants, policy.constants.size())) {
    all.push_back({each.name, each.value, each.low, each.high, (each.flags & TY_INTEGER) != 0,
                   (each.flags & TY_LOG_SCALE) != 0});
  }
  return all;
}

std::vector<Measurement> Study::train(const lab::Artifact& artifact, int threads, bool detail) {
  return artifact == baseline_artifact_ ? training_.baseline()
                                        : training_.run(build(artifact), threads, detail);
}

lab::Artifact Study::patient(lab::Artifact artifact) {
  for (const lab::Knob& knob : knobs(artifact.source)) {
    if (knob.name != "patience") continue;
    const double seconds = std::round(98 * to_seconds(question_.passing_ns())) / 100;
    artifact.constants[knob.name] = std::clamp(seconds, knob.low, knob.high);
    if (artifact.constants[knob.name] == knob.value) artifact.constants.erase(knob.name);
  }
  return artifact;
}

lab::Result Study::measure(const lab::Artifact& artifact, int threads) {
  try {
    if (artifact != baseline_artifact_) build(artifact);
  } catch (const MachineFault&) {
    throw;  // It must not be journalled as the candidate's.
  } catch (const Error& error) {
    const std::string fault = fmt::format("{}\nhint: {}", error.what(), error.hint());
    return {.summary = "it does not build", .fault = fault};
  }
  try {
    const auto score = [&](const std::vector<Measurement>& runs) {
      return score_runs(question_.goal, runs, training_.baseline(), kCaution);
    };
    const Score ours = score(train(artifact, threads, false));
    return {ours.loss, summary_of(question_.goal, ours, score(training_.baseline()))};
  } catch (const Error& error) {
    return {.summary = fault_summary(error),
            .fault = fmt::format("{}\nhint: {}", error.what(), error.hint())};
  }
}

Diagnosis Study::diagnose(const lab::Artifact& artifact) {
  return {question_.whole, train(artifact, question_.threads, true)};
}

std::string Study::query(const lab::Artifact& artifact, std::string_view name) {
  return answer_query(diagnose(artifact), name);
}

lab::Artifact artifact_of(const Policy& policy) {
  lab::Artifact artifact;
  if (!policy.sandboxed()) artifact.source = built_in_source(policy);
  if (policy.path.ends_with(".c")) artifact.source = read_c_file(policy.path);
  for (size_t i = 0; i < policy.constants.size(); ++i) {
    const ty_constant& declared = policy.info->constants[i];
    if (policy.constants[i] != declared.value)
      artifact.constants[declared.name] = policy.constants[i];
  }
  return artifact;
}

std::string summary_of(const Goal& goal, const Score& score, const Score& baseline) {
  std::string text =
      fmt::format("{} {}", goal.objective.name, goal.objective.text(score.objective));
  if (baseline.objective > 0 && score.objective != baseline.objective)
    text += fmt::format(" ({:+.1f}%)", 100 * (score.objective / baseline.objective - 1));
  bool missed = false;
  for (size_t i = 0; i < score.required.size(); ++i) {
    const Requirement& each = goal.requirements[i];
    text += fmt::format("; {} {}", each.metric.name, each.metric.text(score.required[i]));
    if (each.excess(score.required[i]) == 0) continue;
    text += fmt::format(", which misses {}", each.bound);
    missed = true;
  }
  if (score.excess > 0 && !missed) text += "; too near a bound to count as met";
  if (score.dropped > 0) text += "; it drops " + count_of(score.dropped, "request");
  if (score.starved > 0) text += "; it starves " + count_of(score.starved, "request");
  return text;
}

}  // namespace tokenyard::design
