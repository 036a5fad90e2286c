#pragma once

#include <optional>
#include <string>
#include <vector>

#include "design/bootstrap.h"
#include "design/product.h"
#include "lab/journal.h"

namespace tokenyard::design {

struct Finalist {
  lab::Candidate candidate;
  std::optional<Score> validation;
  std::string fault;  // Why it is out, if it is.
};

// The baseline and the challenger on held-out traffic.
struct Comparison {
  std::string name;
  std::string title;
  int64_t runs = 0;
  Score baseline;
  std::optional<Score> ours;
  std::optional<Interval> change;
  std::string fault;
};

// What the challenger loses on the validation seeds, with one constant back at its default.
struct Ablation {
  std::string name;
  double value = 0;
  double usual = 0;
  std::optional<Score> score;  // Nothing if it then faults.
};

struct Verdict {
  bool meets_requirements() const;  // Of the product, on each part of the traffic.

  Product product;  // The challenger if it wins, and otherwise the baseline.
  bool wins = false;
  std::string reason;       // Why it does not.
  bool restrained = false;  // The product is a built-in, given the patience that a module needs.

  Score baseline_validation;
  std::vector<Finalist> finalists;     // The best on the validation seeds first.
  std::optional<Finalist> challenger;  // That one, unless all are out.
  std::vector<Comparison> tests;       // The test seeds first.
  Diagnosis before;                    // On those.
  std::optional<Diagnosis> after;
  std::vector<Ablation> ablations;

  // Of the product. One part of a trace may be much harder than another.
  Score training;
  Score validation;
  Nanos longest_hold_ns = 0;
};

// Chooses among the best candidates on the validation seeds, and tests that one alone.
Verdict judge(Study& study, std::vector<lab::Candidate> candidates);

}  // namespace tokenyard::design
