#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "lab/budget.h"
#include "lab/journal.h"

namespace tokenyard::lab {

// Where one line of work runs its experiments: a search, a researcher, or a user's own agent. A
// copy knows the candidates so far, and goes on by itself. Bad requests throw Error.
class Bench {
 public:
  static constexpr size_t kMaxSourceBytes = 256 << 10;

  Bench(Subject& subject, Journal& journal) : subject_(&subject), journal_(&journal) {}

  int64_t context = 0;
  int threads = 1;
  uint64_t seed = 0;
  Budget budget;
  std::function<void(const Candidate&)> on_candidate;

  // Measures and journals it, unless it is a known candidate: then that one is given.
  Candidate propose(Proposal proposal);

  // Searches some of its constants, or all if none is named, and proposes the best that was found.
  Candidate tune(const Candidate& start, std::span<const std::string> names, int64_t experiments,
                 const std::string& author);

  // The results of experiments that are no candidates. They may overdraw the budget.
  std::vector<Result> measure(std::span<const Artifact> artifacts);

  Artifact with_constants(Artifact artifact, const Constants& changes) const;
  Artifact patched(const Artifact& original, std::string_view old_text,
                   std::string_view new_text) const;
  std::vector<Knob> knobs(const Artifact& artifact) const;  // With its own values.

  void recall_candidates();  // All of the journal's, measured again if the subject has changed.
  const std::vector<Candidate>& candidates() const { return candidates_; }
  const Candidate& find(int64_t id) const;
  const Candidate& best() const;

  Subject& subject() const { return *subject_; }
  Journal& journal() const { return *journal_; }

 private:
  Subject* subject_;
  Journal* journal_;
  std::vector<Candidate> candidates_;
};

std::string describe(const Constants& constants);  // "a=1, b=2"

}  // namespace tokenyard::lab
