#include "kernel/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "kernel/knobs.h"

namespace tokenyard::kernel {
namespace {

constexpr double kLeastGain = 0.02;  // Less is noise.

// Returns whether it gained.
bool walk(lab::Bench& bench, lab::Candidate& best, size_t which, int direction) {
  const int64_t first = best.id;
  const Choice choice = choices_in(text_of(best.artifact))[which];
  auto at = std::ranges::find(choice.values, choice.value) - choice.values.begin() + direction;
  for (; at >= 0 && at < std::ssize(choice.values) && best.result.loss > 0 &&
         bench.budget.allows_experiment();
       at += direction) {
    const int64_t value = choice.values[at];
    lab::Candidate tried =
        bench.propose({bench.with_constants(best.artifact, {{choice.name, value}}),
                       fmt::format("Set {} to {}.", choice.name, value), "tuner", best.id});
    if (!is_better(tried, best)) break;
    best = std::move(tried);
  }
  return best.id != first;
}

}  // namespace

bool is_better(const lab::Candidate& tried, const lab::Candidate& best) {
  return is_right(tried) && tried.id != best.id &&
         tried.result.loss <= best.result.loss * (1 - kLeastGain);
}

std::vector<lab::Candidate> ranked(std::vector<lab::Candidate> candidates) {
  std::erase_if(candidates,
                [](const lab::Candidate& each) { return each.result.loss > kUnchecked; });
  std::ranges::sort(candidates, {}, [](const lab::Candidate& each) {
    return std::pair(each.result.loss, -each.id);
  });
  return candidates;
}

lab::Candidate tune(lab::Bench& bench, lab::Candidate start) {
  const size_t count = choices_in(start.artifact.source).size();
  for (size_t turn = 0, idle = 0; idle < count && is_right(start); ++turn) {
    const bool gains = walk(bench, start, turn % count, 1) || walk(bench, start, turn % count, -1);
    idle = gains ? 1 : idle + 1;
  }
  return start;
}

Outcome conclude(KernelSubject& subject, lab::Bench& bench) {
  const std::vector<lab::Candidate> all = ranked(bench.candidates());
  const auto start = std::ranges::find_if(
      all, [&](const lab::Candidate& each) { return subject.is_yardstick(each.artifact); });
  std::set<std::string> failed;
  for (const lab::Candidate& each : all) {
    if (!each.artifact.constants.empty() && failed.contains(each.artifact.source)) continue;
    Examination found = subject.certify(each.artifact);
    const auto is_faster_start = [&](const Finding& other) {
      return other.name == "start" && other.is_right() && other.ms < found.kernel.ms;
    };
    if (start != all.end() && found.kernel.is_right() &&
        std::ranges::any_of(found.others, is_faster_start)) {
      if (Examination again = subject.certify(start->artifact); again.kernel.is_right()) {
        bench.journal().add(
            lab::Remark{0, each.id, "referee", "In the final examination the start was faster."});
        return {*start, std::move(again)};
      }
    }
    if (found.kernel.is_right() || !is_right(each)) return {each, std::move(found)};
    failed.insert(each.artifact.source);
    bench.journal().add(
        lab::Remark{0, each.id, "referee", "In the final examination: " + fault_of(found.kernel)});
  }
  return {};
}

}  // namespace tokenyard::kernel
