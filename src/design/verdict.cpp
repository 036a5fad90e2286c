#include "design/verdict.h"

#include <fmt/core.h>

#include <algorithm>

#include "policy/vetting.h"

namespace tokenyard::design {
namespace {

// Candidates that fit the training seeds too well must not crowd out the others.
constexpr size_t kFinalists = 6;
constexpr int kFinalistsOfSource = 3;

// Among all the test seeds' requests, a few may be unlucky.
constexpr double kMostVictims = 0.001;

constexpr double kNotablyNearer = 0.95;

Nanos longest_hold(std::span<const Measurement> runs) {
  return std::ranges::max_element(runs, {}, &Measurement::longest_hold_ns)->longest_hold_ns;
}

std::vector<Finalist> shortlist(const Study& study, std::vector<lab::Candidate> candidates) {
  std::erase_if(candidates, [&](const lab::Candidate& each) {
    return each.result.loss >= kUnfair || each.artifact == study.baseline_artifact();
  });
  std::ranges::stable_sort(candidates, {},
                           [](const lab::Candidate& each) { return each.result.loss; });
  std::vector<Finalist> chosen;
  for (const lab::Candidate& each : candidates) {
    const auto count = [&](auto alike) {
      return std::ranges::count_if(chosen,
                                   [&](const Finalist& one) { return alike(one.candidate); });
    };
    if (count([&](auto& other) { return other.artifact == each.artifact; }) > 0) continue;
    const bool first_of_context =
        count([&](auto& other) { return other.context == each.context; }) == 0;
    const auto kin =
        count([&](auto& other) { return other.artifact.source == each.artifact.source; });
    if (first_of_context || (chosen.size() < kFinalists && kin < kFinalistsOfSource))
      chosen.push_back({each});
  }
  return chosen;
}

class Judge {
 public:
  explicit Judge(Study& study)
      : study_(study),
        question_(study.question()),
        validation_(question_,
                    scenario_of(question_.whole, Phase::kValidation, 2 * question_.seeds), false) {}

  Verdict decide(std::vector<lab::Candidate> candidates);

 private:
  Score validate(const Policy& policy) const {
    return score_runs(question_.goal, validation_.run(policy, question_.threads),
                      validation_.baseline(), Study::kCaution);
  }
  void rank(std::vector<Finalist>& finalists);
  std::optional<Product> choose(Verdict& verdict);
  void test(const std::optional<Product>& product, Verdict& verdict) const;
  std::string objection(const Verdict& verdict) const;
  void ablate(const lab::Artifact& artifact, Verdict& verdict);
  void look_back(const lab::Artifact& artifact, Verdict& verdict);

  Study& study_;
  const Question& question_;
  Course validation_;
};

void Judge::rank(std::vector<Finalist>& finalists) {
  for (Finalist& each : finalists) {
    try {
      each.validation = validate(study_.build(each.candidate.artifact));
      if (!each.validation->fair()) each.fault = "it drops or starves requests";
    } catch (const Error& error) {
      each.fault = error.what();
    }
  }
  std::ranges::stable_sort(finalists, {}, [](const Finalist& each) {
    return each.validation ? each.validation->loss : HUGE_VAL;
  });
}

// It must also pass what `policy check` asks of any module.
std::optional<Product> Judge::choose(Verdict& verdict) {
  for (Finalist& each : verdict.finalists) {
    if (!each.fault.empty()) continue;
    try {
      Product product = finish(study_, each.candidate.artifact);
      const Vetting vetting = vet_policy(product.policy, 0, question_.starvation_ns);
      if (const Rehearsal* failed = vetting.first_failure(); failed && failed->fault)
        throw failed->fault->at("on the synthetic fleet '" + failed->scenario + "'");
      verdict.challenger = each;
      return product;
    } catch (const Error& error) {
      each.fault = error.what();
    }
  }
  return std::nullopt;
}

void Judge::test(const std::optional<Product>& product, Verdict& verdict) const {
  for (Scenario& scenario : test_scenarios(question_.whole, 3 * question_.seeds)) {
    const bool first = verdict.tests.empty();
    if (!first && !product) return;
    const bool detail = first || scenario.runs.size() == 1;
    const Course course(question_, std::move(scenario), detail);
    const std::vector<Measurement>& baseline = course.baseline();
    Comparison& row = verdict.tests.emplace_back(
        Comparison{course.scenario().name, course.scenario().title, std::ssize(baseline),
                   score_runs(question_.goal, baseline, baseline, 0)});
    if (first) verdict.before = {question_.whole, baseline};
    if (!product) return;
    try {
      const std::vector<Measurement> runs = course.run(product->policy, question_.threads, detail);
      row.ours = score_runs(question_.goal, runs, baseline, 0);
      row.change = change_interval(question_.goal.objective, course, runs);
      if (!first) continue;
      verdict.after.emplace(question_.whole, runs);
      verdict.longest_hold_ns = longest_hold(runs);
    } catch (const Error& error) {
      row.fault = error.what();
    }
  }
}

std::string Judge::objection(const Verdict& verdict) const {
  if (!verdict.challenger) return "no other candidate came through validation";
  const std::optional<Score>& validation = verdict.challenger->validation;
  if (!validation || validation->loss >= verdict.baseline_validation.loss)
    return "none is better on the validation seeds";
  const Comparison& row = verdict.tests.front();
  if (!row.ours) return "the best faults on the test seeds";
  if (ratio(row.ours->dropped + row.ours->starved, row.ours->requests) > kMostVictims)
    return "the best drops or starves requests on the test seeds";
  if (row.ours->excess > row.baseline.excess)
    return "the best is further from the requirements on the test seeds";
  if (row.ours->excess < kNotablyNearer * row.baseline.excess) return "";
  const Metric& objective = question_.goal.objective;
  const bool gains =
      row.change && (objective.higher_is_better() ? row.change->low > 0 : row.change->high < 0);
  if (!gains) return "the best is not better on the test seeds, beyond chance";
  const double least = objective.least_change();
  return std::abs(row.ours->objective - row.baseline.objective) >= least * row.baseline.objective
             ? ""
             : fmt::format("the best gains less than {:g}% on the test seeds", 100 * least);
}

void Judge::ablate(const lab::Artifact& artifact, Verdict& verdict) {
  for (const lab::Knob& knob : study_.knobs(artifact.source)) {
    lab::Artifact without = artifact;
    if (without.constants.erase(knob.name) == 0) continue;
    Ablation& row = verdict.ablations.emplace_back(
        Ablation{knob.name, artifact.constants.at(knob.name), knob.value});
    try {
      row.score = validate(study_.build(without));
    } catch (const Error&) {
      row.score.reset();
    }
  }
  std::ranges::stable_sort(verdict.ablations, std::greater(), [](const Ablation& each) {
    return each.score ? each.score->loss : HUGE_VAL;
  });
}

void Judge::look_back(const lab::Artifact& artifact, Verdict& verdict) {
  const auto score = [&](const std::vector<Measurement>& runs) {
    verdict.longest_hold_ns = std::max(verdict.longest_hold_ns, longest_hold(runs));
    return score_runs(question_.goal, runs, runs, 0);
  };
  verdict.training = score(study_.train(artifact, question_.threads, false));
  verdict.validation =
      score(verdict.wins ? validation_.run(verdict.product.policy, question_.threads)
                         : validation_.baseline());
}

Verdict Judge::decide(std::vector<lab::Candidate> candidates) {
  Verdict verdict{.product = {"", study_.baseline()}};
  verdict.baseline_validation =
      score_runs(question_.goal, validation_.baseline(), validation_.baseline(), Study::kCaution);
  verdict.finalists = shortlist(study_, std::move(candidates));
  rank(verdict.finalists);
  const std::optional<Product> product = choose(verdict);
  test(product, verdict);
  verdict.reason = objection(verdict);
  verdict.wins = verdict.reason.empty();
  if (verdict.wins && product && verdict.challenger) {
    verdict.product = *product;
    ablate(verdict.challenger->candidate.artifact, verdict);
    look_back(verdict.challenger->candidate.artifact, verdict);
    return verdict;
  }
  const lab::Artifact& baseline = study_.baseline_artifact();
  const lab::Artifact written = study_.baseline().sandboxed() ? baseline : study_.patient(baseline);
  verdict.restrained = written != baseline;
  verdict.product = finish(study_, written);
  verdict.longest_hold_ns = 0;
  look_back(baseline, verdict);
  return verdict;
}

}  // namespace

bool Verdict::meets_requirements() const {
  const Comparison& row = tests.front();
  return (wins && row.ours ? *row.ours : row.baseline).excess + training.excess +
             validation.excess ==
         0;
}

Verdict judge(Study& study, std::vector<lab::Candidate> candidates) {
  return Judge(study).decide(std::move(candidates));
}

}  // namespace tokenyard::design
