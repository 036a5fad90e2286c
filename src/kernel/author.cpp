#include "kernel/author.h"

#include <fmt/core.h>

#include "base/text.h"
#include "kernel/knobs.h"
#include "kernel/search.h"

namespace tokenyard::kernel {
namespace {

using lab::Candidate;
using lab::Json;

constexpr int kFreshStarts = 3;
constexpr int kEditsInRepair = 4, kEditsInRound = 8;
constexpr size_t kLargestRepair = 2000;  // Bytes of new text.
constexpr size_t kLongestNote = 600, kLongestFault = 2000;

struct Spent {};

Json edits_schema(int most) {
  return lab::list_of(
      lab::object_of({{"old", lab::typed("string", "Text that the source has exactly once")},
                      {"new", lab::typed("string")}}),
      most);
}

// Models put fences round code, even inside JSON.
std::string unfenced(const std::string& text) {
  const size_t open = text.find("```"), close = text.rfind("```");
  const size_t first = open < close ? text.find('\n', open) : std::string::npos;
  return first < close ? text.substr(first + 1, close - first - 1) : text;
}

// The lines that a fault names, since a model cannot count them.
std::string lines_named(const std::string& fault, const std::string& source) {
  const std::vector<std::string_view> lines = split(source, '\n');
  std::string text;
  for (size_t line = 1; line <= lines.size(); ++line) {
    const auto says = [&](const std::string& words) {
      return (fault + "\n").find(words) != std::string::npos;
    };
    if (says(fmt::format(".cpp:{}:", line)) || says(fmt::format(".cu({})", line)) ||
        says(fmt::format("at line {}\n", line)))
      text += fmt::format("\nLine {} is: {}", line, lines[line - 1]);
  }
  return text;
}

class Author {
 public:
  Author(KernelSubject& subject, lab::Bench& bench, const lab::Endpoint& endpoint,
         const Schedule& schedule)
      : subject_(subject),
        bench_(bench),
        schedule_(schedule),
        chat_(endpoint, bench.journal(), 0, bench.budget) {}

  std::string work() {
    const std::vector<Candidate> given = ranked(bench_.candidates());
    std::optional<Candidate> best;
    if (!given.empty() && is_right(given.front())) best = given.front();
    if (!best && !bench_.candidates().empty()) best = repaired(bench_.candidates().back());
    for (int start = 1; !best && start <= kFreshStarts; ++start)
      best = repaired(write_simplest(start));
    if (!best) return "the model wrote no kernel that is right";
    for (int round = 0; round < schedule_.rounds; ++round) {
      const std::optional<Candidate> next = optimise(*best, round);
      if (next && is_better(*next, *best)) best = next;
    }
    return "the rounds ran out";
  }

 private:
  Json ask(const char* role, const std::string& question, const Json& members) {
    if (!bench_.budget.allows_experiment()) throw Spent();
    // All roles share these instructions, which a server's cache then keeps.
    lab::Conversation conversation(fmt::format("You write fast kernels. {}\n{}\nReply in JSON.",
                                               subject_.brief(), subject_.interface()),
                                   question);
    const std::optional<Json> reply = chat_.ask(role, conversation, lab::object_of(members));
    if (!reply) throw Spent();
    return *reply;
  }

  static std::string shown(const Candidate& candidate) {
    return fmt::format("The kernel:\n```\n{}\n```\n", trim(text_of(candidate.artifact)));
  }

  lab::Artifact edited(const Candidate& candidate, const Json& edits) const {
    lab::Artifact artifact{text_of(candidate.artifact)};
    for (const Json& edit : edits)
      artifact =
          bench_.patched(artifact, edit["old"].get<std::string>(), edit["new"].get<std::string>());
    if (artifact.source == text_of(candidate.artifact))
      throw Error("it changes nothing", "give an edit that does");
    return artifact;
  }

  Candidate write_simplest(int attempt) {
    const Json reply = ask("writer",
                           fmt::format("Write the simplest kernel that is right, as a whole file. "
                                       "Speed comes later. This is attempt {}.",
                                       attempt),
                           {{"source", lab::typed("string")}});
    return bench_.propose({{unfenced(reply["source"])}, "The simplest kernel.", "writer"});
  }

  // First a diagnosis, and only then a patch, so that a repair does not undo the optimisation.
  std::optional<Candidate> repaired(Candidate kernel) {
    std::string earlier;
    for (int attempt = 0; attempt < schedule_.repairs && !is_right(kernel); ++attempt) {
      const std::string fault = lab::clipped(kernel.result.fault, kLongestFault);
      const std::string state =
          fmt::format("{}It is {}: {}{}\n{}", shown(kernel), kernel.result.summary, fault,
                      lines_named(fault, text_of(kernel.artifact)), earlier);
      const std::string cause =
          lab::clipped(ask("diagnoser",
                           state + "Find the cause. Name the line, and say what is wrong with it. "
                                   "Change nothing yet.",
                           {{"diagnosis", lab::short_text(400)}})["diagnosis"],
                       kLongestNote);
      bench_.journal().add(lab::Remark{0, kernel.id, "diagnosis", cause});
      const Json edits =
          ask("repairer",
              fmt::format("{}The diagnosis: {}\nRepair that with the smallest patch. Each edit "
                          "replaces old text, copied exactly from the kernel, with new.",
                          state, cause),
              {{"edits", edits_schema(kEditsInRepair)}})["edits"];
      earlier = fmt::format("This was tried, and did not mend it: {}\n",
                            lab::clipped(lab::compact(edits), kLongestNote));
      lab::Artifact artifact;
      try {
        size_t bytes = 0;
        for (const Json& edit : edits) bytes += edit["new"].get<std::string>().size();
        if (bytes > kLargestRepair) throw Error("it is a rewrite", "change only what is wrong");
        artifact = edited(kernel, edits);
      } catch (const Error& error) {
        earlier += note_refusal(kernel, error) + "\n";
        continue;
      }
      kernel = bench_.propose({artifact, cause, "repairer", kernel.id});
    }
    return is_right(kernel) ? std::optional(kernel) : std::nullopt;
  }

  std::string note_refusal(const Candidate& kernel, const Error& error) {
    std::string text = fmt::format("The patch was refused: {}; {}.", error.what(), error.hint());
    bench_.journal().add(lab::Remark{0, kernel.id, "lab", text});
    return text;
  }

  // Kept, so that a run that is resumed asks the same question.
  std::string profile_of(const Candidate& kernel) {
    const std::string name = fmt::format("profile {} {}", kernel.id, subject_.fingerprint());
    if (const auto known = bench_.journal().fact(name)) return *known;
    std::string profile = subject_.query(kernel.artifact, "profile");
    bench_.journal().set_fact(name, profile);
    return profile;
  }

  std::optional<Candidate> optimise(const Candidate& best, int round) {
    const std::string question = fmt::format(
        "{}It is right: {}.\n{}{}Advice, in its usual order:\n- {}\nApply exactly one optimisation "
        "that the kernel lacks. Name it. Then give either edits, with an "
        "empty source, or the whole new source, with no edits.",
        shown(best), best.result.summary,
        round >= schedule_.profile_after ? "Its profile:\n" + profile_of(best) : "", history_,
        join(subject_.advice(), "\n- "));
    const Json reply = ask("optimiser", question,
                           {{"optimisation", lab::short_text(200)},
                            {"edits", edits_schema(kEditsInRound)},
                            {"source", lab::typed("string")}});
    const std::string idea = lab::clipped(reply["optimisation"], kLongestNote),
                      source = unfenced(reply["source"]);
    std::optional<lab::Artifact> artifact;
    std::string outcome = "It failed, and was dropped.";
    try {
      artifact = trim(source).empty() ? edited(best, reply["edits"]) : lab::Artifact{source};
    } catch (const Error& error) {
      outcome = note_refusal(best, error);
    }
    std::optional<Candidate> next;
    if (artifact) next = repaired(bench_.propose({*artifact, idea, "optimiser", best.id}));
    if (next)
      outcome =
          fmt::format("{}: {}.", is_better(*next, best) ? "Kept" : "Dropped", next->result.summary);
    history_ += fmt::format("Round {}: {} {}\n", round + 1, idea, outcome);
    return next;
  }

  KernelSubject& subject_;
  lab::Bench& bench_;
  Schedule schedule_;
  lab::Chat chat_;
  std::string history_;
};

}  // namespace

Schedule usual_schedule(const Task& task) {
  if (task.category == "gemm") return {.rounds = 10, .profile_after = 6};
  return task.category == "reduction" ? Schedule{.rounds = 5, .profile_after = 3}
                                      : Schedule{.rounds = 4, .profile_after = 2};
}

std::string evolve(KernelSubject& subject, lab::Bench& bench, const lab::Endpoint& endpoint,
                   const Schedule& schedule) try {
  return Author(subject, bench, endpoint, schedule).work();
} catch (const Spent&) {
  if (bench.budget.time_left_ns() <= 0) return "the time ran out";
  return bench.budget.experiments > 0 ? "the tokens ran out" : "the experiments ran out";
} catch (const Error& error) {
  return fmt::format("{} ({})", error.what(), error.hint());
}

}  // namespace tokenyard::kernel
