#include "lab/agents.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "lab/steps.h"

namespace tokenyard::lab {
namespace {

constexpr int kStepsBetweenReviews = 4;
constexpr size_t kInherited = 3;  // The best of the candidates that were there at the start.
constexpr size_t kRecalled = 12;
constexpr size_t kLongestRemark = 600;

constexpr const char* kResearcherRole =
    "You are a systems researcher. Find out why the baseline falls short, form a hypothesis, and "
    "test it by experiment.";
constexpr const char* kAnalystRole =
    "You are an analyst. State in one sentence what the experiment shows, and why, from its "
    "figures alone. Reply in JSON.";
constexpr const char* kSupervisorRole =
    "You supervise a researcher. Ask one question that leads to an untried idea. Your verdict is "
    "continue; dead_end if the latest line leads nowhere; or stop if nothing more can be gained. "
    "Reply in JSON.";

// A supervisor judges ideas, so of what a colleague quotes it is shown only single names.
std::string without_code(std::string_view text) {
  text = trim(text);
  const std::string_view prose =
      text.substr(0, std::min(text.find("```"), text.find_first_of("{\n")));
  std::vector<std::string> kept;
  bool quoted = false;
  for (const std::string_view part : split(prose, '`')) {
    const bool is_code = quoted && part.find_first_of(" ;=(") != std::string_view::npos;
    if (!part.empty()) kept.emplace_back(is_code ? "..." : part);
    quoted = !quoted;
  }
  return clipped(join(kept, " "), kLongestRemark);
}

class Team {
 public:
  Team(Bench& bench, const Endpoint& endpoint)
      : bench_(bench),
        chat_(endpoint, bench.journal(), bench.context, bench.budget),
        open_(inherited()) {}

  std::string work(int most_steps);

 private:
  std::vector<int64_t> inherited() const;
  std::string standing() const;
  std::string ledger() const;
  std::string analyse(const Candidate& candidate);
  std::optional<std::string> review(bool wants_to_stop);
  void close_latest_line();
  std::string instructions(const char* role) const {
    return fmt::format("{}\n{}", bench_.subject().brief(), role);  // One prefix for all three.
  }

  Bench& bench_;
  Chat chat_;
  std::vector<int64_t> open_;  // Candidates that may be built on.
  std::vector<int64_t> since_review_;
  std::map<int64_t, std::string> findings_;
  std::string last_question_;
};

// The baseline, the richest in constants, and the best.
std::vector<int64_t> Team::inherited() const {
  std::vector<Candidate> ranked = bench_.candidates();
  std::set<int64_t> ids = {ranked.front().id};
  std::erase_if(ranked, [](const Candidate& each) { return !each.result.fault.empty(); });
  if (ranked.empty()) return {ids.begin(), ids.end()};
  std::ranges::stable_sort(ranked, {}, [](const Candidate& each) { return each.result.loss; });
  ids.insert(std::ranges::max_element(ranked, {}, [&](const Candidate& each) {
               return bench_.knobs(each.artifact).size();
             })->id);
  for (size_t i = 0; i < std::min(ranked.size(), kInherited); ++i) ids.insert(ranked[i].id);
  return {ids.begin(), ids.end()};
}

std::string Team::standing() const {
  std::string text;
  std::set<std::string> shown;
  for (const int64_t id : inherited()) {
    const Candidate& candidate = bench_.find(id);
    text += fmt::format("{}\n {}\n", outcome_of(candidate), without_code(candidate.hypothesis));
    const bool first = shown.insert(candidate.artifact.source).second;
    const std::string constants =
        first ? knobs_of(bench_, candidate) : describe(candidate.artifact.constants);
    if (!constants.empty()) text += " Constants: " + constants + "\n";
  }
  return text;
}

std::string Team::ledger() const {
  const std::vector<Candidate>& all = bench_.candidates();
  std::string text;
  for (const Candidate& each : std::span(all).last(std::min(all.size(), kRecalled))) {
    const auto finding = findings_.find(each.id);
    text += fmt::format("{}. {} Result: {} {}\n", each.id, without_code(each.hypothesis),
                        each.result.summary, finding == findings_.end() ? "" : finding->second);
  }
  return text + fmt::format("The best is {}: {}", bench_.best().id, bench_.best().result.summary);
}

std::string Team::analyse(const Candidate& candidate) {
  if (!candidate.result.fault.empty()) return "";
  Subject& subject = bench_.subject();
  const Candidate& before =
      candidate.parent ? bench_.find(candidate.parent) : bench_.candidates().front();
  Conversation conversation(
      instructions(kAnalystRole),
      fmt::format("Hypothesis: {}\nBefore: {}\nAfter: {}\n{}", without_code(candidate.hypothesis),
                  before.result.summary, candidate.result.summary,
                  subject.query(candidate.artifact, subject.queries().front())));
  const auto reply = chat_.ask("analyst", conversation, object_of({{"finding", short_text(200)}}));
  if (!reply) return "";
  const std::string finding = clipped((*reply)["finding"], kLongestRemark);
  findings_[candidate.id] = without_code(finding);
  bench_.journal().add(Remark{bench_.context, candidate.id, "analyst", finding});
  return "\nAnalyst: " + finding;
}

void Team::close_latest_line() {
  std::erase_if(open_, [&](int64_t id) {
    return id != bench_.best().id && std::ranges::count(since_review_, id) > 0;
  });
}

// What the researcher is told; nothing if the work is to end.
std::optional<std::string> Team::review(bool wants_to_stop) {
  Conversation conversation(
      instructions(kSupervisorRole),
      fmt::format("Tried so far:\n{}{}{}", ledger(),
                  last_question_.empty() ? "" : "\nYou last asked: " + last_question_,
                  wants_to_stop ? "\nThe researcher wants to stop." : ""));
  const auto reply = chat_.ask("supervisor", conversation,
                               object_of({{"question", short_text(200)},
                                          {"verdict", one_of({"continue", "dead_end", "stop"})}}));
  if (!reply) return "";
  const std::string verdict = (*reply)["verdict"];
  last_question_ = clipped((*reply)["question"], kLongestRemark);
  bench_.journal().add(Remark{bench_.context, bench_.candidates().back().id, "supervisor",
                              fmt::format("{}: {}", verdict, last_question_)});
  if (verdict == "stop") return std::nullopt;
  std::string advice = "\nSupervisor: " + last_question_;
  if (verdict == "dead_end") {
    close_latest_line();
    advice += fmt::format(" This line is a dead end. Go back to candidate {}, with a new idea.",
                          bench_.best().id);
  }
  since_review_.clear();
  return advice;
}

std::string Team::work(int most_steps) {
  Subject& subject = bench_.subject();
  const Candidate first = bench_.candidates().front();
  Conversation conversation(
      fmt::format("{}\n{}", instructions(kResearcherRole), step_instructions()),
      fmt::format("{}Of candidate {}: {}", standing(), first.id,
                  subject.query(first.artifact, subject.queries().front())));
  bool asked_to_stop = false;
  for (int step = 1; step <= most_steps; ++step) {
    if (!bench_.budget.allows_experiment())
      return bench_.budget.experiments > 0 ? "the time ran out" : "the experiments ran out";
    const auto reply = chat_.ask("researcher", conversation, step_schema(bench_, open_));
    if (!reply) return bench_.budget.time_left_ns() > 0 ? "the tokens ran out" : "the time ran out";

    const bool stops = (*reply)["step"]["action"] == "stop";
    if (stops && asked_to_stop) return "the researcher had no more ideas";
    asked_to_stop = stops;
    Observation seen =
        stops ? Observation{"Go on."}
              : take_step(bench_, (*reply)["step"], clipped((*reply)["hypothesis"], kLongestRemark),
                          "researcher");
    if (seen.candidate) {
      open_.push_back(seen.candidate->id);
      since_review_.push_back(seen.candidate->id);
      seen.text += analyse(*seen.candidate);
    }
    if (step < most_steps && (stops || step % kStepsBetweenReviews == 0)) {
      const std::optional<std::string> advice = review(stops);
      if (!advice) return "the supervisor stopped it";
      seen.text += *advice;
    }
    conversation.add(compact(*reply), seen.text);
    conversation.set_recap(fmt::format("{}Tried so far:\n{}", standing(), ledger()));
  }
  return "the steps ran out";
}

}  // namespace

std::string research(Bench& bench, const Endpoint& endpoint, int most_steps) {
  try {
    return Team(bench, endpoint).work(most_steps);
  } catch (const Error& error) {
    return fmt::format("{} ({})", error.what(), error.hint());
  }
}

}  // namespace tokenyard::lab
