#include "lab/bench.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "lab/tuner.h"

namespace tokenyard::lab {
namespace {

const Knob& find_knob(const std::vector<Knob>& knobs, const std::string& name) {
  const auto knob = std::ranges::find(knobs, name, &Knob::name);
  if (knob != knobs.end()) return *knob;
  std::vector<std::string> names(knobs.size());
  std::ranges::transform(knobs, names.begin(), &Knob::name);
  throw Error("it has no constant " + quote(name),
              names.empty() ? "it declares none" : suggest(name, names));
}

}  // namespace

std::string describe(const Constants& constants) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : constants) pairs.push_back(fmt::format("{}={}", name, value));
  return join(pairs, ", ");
}

std::vector<Result> Bench::measure(std::span<const Artifact> artifacts) {
  const std::string fingerprint = subject_->fingerprint();
  const int count = std::max<int>(static_cast<int>(artifacts.size()), 1);
  std::vector<Result> results(artifacts.size());
  parallel_for(artifacts.size(), threads, [&](size_t i) {
    if (const std::optional<Result> known = journal_->recall(artifacts[i], fingerprint)) {
      results[i] = *known;
      return;
    }
    const auto began = Budget::Clock::now();
    results[i] = subject_->measure(artifacts[i], std::max(threads / count, 1));
    const std::chrono::duration<double> spent = Budget::Clock::now() - began;
    journal_->record(artifacts[i], fingerprint, results[i], spent.count());
  });
  budget.experiments -= std::ssize(artifacts);
  return results;
}

Candidate Bench::propose(Proposal proposal) {
  if (proposal.artifact.source.size() > kMaxSourceBytes)
    throw Error(fmt::format("a source may have {} bytes", kMaxSourceBytes), "shorten it");
  const auto known = std::ranges::find(candidates_, proposal.artifact, &Candidate::artifact);
  if (known != candidates_.end()) return *known;
  Candidate candidate{std::move(proposal), 0, context};
  candidate.result = measure({&candidate.artifact, 1}).front();
  candidate.id = journal_->add(candidate);
  if (on_candidate) on_candidate(candidate);
  return candidates_.emplace_back(std::move(candidate));
}

Candidate Bench::tune(const Candidate& start, std::span<const std::string> names,
                      int64_t experiments, const std::string& author) {
  const std::vector<Knob> all = knobs(start.artifact);
  std::vector<Knob> chosen = names.empty() ? all : std::vector<Knob>();
  for (const std::string& name : names) chosen.push_back(find_knob(all, name));
  if (chosen.empty()) throw Error("it has no constants to tune", "declare some in its source");

  Tuner tuner(chosen, start.result.loss, mix(seed, context));
  int64_t done = 0;
  while (done < experiments && budget.allows_experiment()) {
    std::vector<Artifact> batch;
    for (const Constants& constants : tuner.ask()) {
      if (std::ssize(batch) < std::min(experiments - done, budget.experiments))
        batch.push_back(with_constants(start.artifact, constants));
    }
    std::vector<double> losses(batch.size());
    std::ranges::transform(measure(batch), losses.begin(), &Result::loss);
    tuner.tell(losses);
    done += std::ssize(batch);
  }
  ++budget.experiments;  // The best has been paid for.
  const size_t known = candidates_.size();
  Candidate tuned =
      propose({with_constants(start.artifact, tuner.best()),
               fmt::format("Its constants, tuned in {} experiments.", done), author, start.id});
  if (candidates_.size() == known) --budget.experiments;
  return tuned;
}

Artifact Bench::with_constants(Artifact artifact, const Constants& changes) const {
  if (changes.empty()) return artifact;
  const std::vector<Knob> declared = subject_->knobs(artifact.source);
  for (const auto& [name, value] : changes) {
    const Knob& knob = find_knob(declared, name);
    if (!(value >= knob.low && value <= knob.high) || (knob.whole && value != std::round(value))) {
      throw Error(fmt::format("{} cannot be {}", printable(name), value),
                  fmt::format("give a {}number from {} to {}", knob.whole ? "whole " : "", knob.low,
                              knob.high));
    }
    artifact.constants[name] = value;
    if (value == knob.value) artifact.constants.erase(name);
  }
  return artifact;
}

Artifact Bench::patched(const Artifact& original, std::string_view old_text,
                        std::string_view new_text) const {
  const Artifact artifact = subject().as_read(original);
  const size_t at = artifact.source.find(old_text);
  if (at == std::string::npos || at != artifact.source.rfind(old_text)) {
    throw Error(fmt::format("the text to replace is {} the source",
                            at == std::string::npos ? "not in" : "more than once in"),
                "read the source, and quote a passage that it has exactly once");
  }
  Artifact changed{std::string(artifact.source).replace(at, old_text.size(), new_text)};
  try {
    // Values carry over to the constants that the patch has left as they were.
    const std::vector<Knob> before = subject_->knobs(artifact.source);
    for (const Knob& knob : subject_->knobs(changed.source)) {
      const auto given = artifact.constants.find(knob.name);
      if (given == artifact.constants.end()) continue;
      if (find_knob(before, knob.name).value == knob.value && given->second >= knob.low &&
          given->second <= knob.high) {
        changed.constants.insert(*given);
      }
    }
  } catch (const Error&) {
    changed.constants = artifact.constants;  // Measuring it will say why it does not build.
  }
  return changed;
}

std::vector<Knob> Bench::knobs(const Artifact& artifact) const {
  std::vector<Knob> all = subject_->knobs(artifact.source);
  for (Knob& knob : all) {
    const auto given = artifact.constants.find(knob.name);
    if (given != artifact.constants.end()) knob.value = given->second;
  }
  return all;
}

void Bench::recall_candidates() {
  candidates_ = journal_->candidates();
  for (Candidate& candidate : candidates_) {
    candidate.result = measure({&candidate.artifact, 1}).front();
    journal_->add(candidate);
  }
}

const Candidate& Bench::find(int64_t id) const {
  const auto candidate = std::ranges::find(candidates_, id, &Candidate::id);
  if (candidate != candidates_.end()) return *candidate;
  throw Error(fmt::format("there is no candidate {}", id), "give the number of an earlier one");
}

const Candidate& Bench::best() const {
  TY_CHECK(!candidates_.empty());
  return *std::ranges::min_element(candidates_, {},
                                   [](const Candidate& each) { return each.result.loss; });
}

}  // namespace tokenyard::lab
