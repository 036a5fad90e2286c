#include "workload/lengths.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {
namespace {

constexpr size_t kMaxTerms = 64;
constexpr double kMaxWeight = 1e12;

LengthTerm parse_weighted(std::string_view text, bool in_mixture) {
  constexpr const char* kHint = "write a mixture as 0.9*500+0.1*4000..6000";
  const size_t star = text.find('*');
  if (star == std::string_view::npos) {
    if (in_mixture) throw Error("the term " + quote(text) + " has no weight", kHint);
    return LengthTerm::parse(text);
  }
  // "4*1024" is more likely a product than a mixture of one.
  if (!in_mixture) throw Error(quote(text) + " has a weight but no other term", kHint);
  const auto weight = parse_number(trim(text.substr(0, star)));
  if (!weight || *weight < 0 || *weight > kMaxWeight) {
    throw Error(fmt::format("the weight of {} is not from 0 to {:g}", quote(text), kMaxWeight),
                kHint);
  }
  LengthTerm term = LengthTerm::parse(trim(text.substr(star + 1)));
  term.weight = *weight;
  return term;
}

}  // namespace

Lengths::Lengths(int32_t fixed) : terms_{{.low = fixed, .high = fixed}} {
  TY_CHECK(fixed >= 0 && fixed <= kMaxRequestTokens);
}

Lengths Lengths::parse(std::string_view text) {
  const std::vector<std::string_view> pieces = split(text, '+');
  if (pieces.size() > kMaxTerms) {
    throw Error(fmt::format("{} has more than {} terms", quote(text), kMaxTerms),
                "give so many lengths as a file, with --trace");
  }
  Lengths lengths;
  double total = 0;
  for (const std::string_view piece : pieces) {
    total += lengths.terms_.emplace_back(parse_weighted(piece, pieces.size() > 1)).weight;
  }
  if (total == 0) throw Error("every weight in " + quote(text) + " is 0", "raise one above 0");
  std::erase_if(lengths.terms_, [](const LengthTerm& term) { return term.weight == 0; });
  for (LengthTerm& term : lengths.terms_) term.weight /= total;
  return lengths;
}

int32_t Lengths::draw(Random& random) const {
  size_t index = 0;
  if (terms_.size() > 1) {
    double rest = random.uniform();
    while (index + 1 < terms_.size() && rest >= terms_[index].weight) {
      rest -= terms_[index++].weight;
    }
  }
  return terms_[index].draw(random);
}

double Lengths::mean() const {
  double sum = 0;
  for (const LengthTerm& term : terms_) sum += term.weight * term.mean();
  return sum;
}

}  // namespace tokenyard
