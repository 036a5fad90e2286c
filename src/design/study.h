#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "design/diagnosis.h"
#include "design/goal.h"
#include "design/splits.h"
#include "lab/subject.h"

namespace tokenyard::design {

struct Question {
  Run whole;  // Its policy is the baseline.
  Goal goal;
  int seeds = 4;  // For training. Validation has twice as many, and the test three times.
  Nanos starvation_ns = kUsualStarvation;
  std::optional<Nanos> patience_ns;
  int threads = 1;

  Nanos passing_ns() const {
    return longest_passing(starvation_ns, whole.fleet.router.max_hold_ns);
  }
};

// A scenario, with what the baseline did in it.
class Course {
 public:
  Course(const Question& question, Scenario scenario, bool detail);

  // As a gateway would run it. Throws Error if it faults.
  std::vector<Measurement> run(const Policy& policy, int threads, bool detail = false) const;

  // A request that takes longer has starved: twice the baseline's slowest, and at least a minute.
  Nanos patience_ns(size_t run) const;

  const Scenario& scenario() const { return scenario_; }
  const std::vector<Measurement>& baseline() const { return baseline_; }

 private:
  const Question& question_;
  Scenario scenario_;
  std::vector<Measurement> baseline_;
};

// Policies, as a subject of the lab.
class Study final : public lab::Subject {
 public:
  static constexpr double kCaution = 1;

  explicit Study(Question question);  // Measures the baseline. Throws Error.

  std::string brief() const override;
  std::string interface() const override;
  std::vector<std::string> queries() const override { return query_names(); }
  std::string fingerprint() const override { return fingerprint_; }
  std::vector<lab::Knob> knobs(const std::string& source) override;
  std::string query(const lab::Artifact& artifact, std::string_view name) override;
  lab::Result measure(const lab::Artifact& artifact, int threads) override;

  // In the sandbox. Throws Error.
  Policy build(const lab::Artifact& artifact);
  std::vector<Measurement> train(const lab::Artifact& artifact, int threads, bool detail);
  Diagnosis diagnose(const lab::Artifact& artifact);

  // With any constant `patience` set to let the oldest request go before a gateway would object.
  lab::Artifact patient(lab::Artifact artifact);

  const Question& question() const { return question_; }
  const Policy& baseline() const { return question_.whole.fleet.router.policy; }

  // Its source is empty if it was given as a module.
  const lab::Artifact& baseline_artifact() const { return baseline_artifact_; }

 private:
  Question question_;
  Course training_;
  lab::Artifact baseline_artifact_;
  std::string fingerprint_;

  std::mutex mutex_;
  std::map<std::string, Policy> built_;  // By source.
};

lab::Artifact artifact_of(const Policy& policy);

// "mean_e2el_ms 23,100 (-58.0%); p99_ttft_ms 6,200, which misses 5000"
std::string summary_of(const Goal& goal, const Score& score, const Score& baseline);

}  // namespace tokenyard::design
