#include "moe/groups.h"

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "ep/failure.h"
#include "ep/protocol/numbers.h"

namespace tokenyard::moe {

void check_call(const Form& form, std::span<const Weights> weights, const Batch& batch) {
  constexpr int kWidest = 1 << 20;
  const auto experts = static_cast<int64_t>(weights.size());
  ep::check_range("the type", form.type, TY_EP_F32, TY_EP_BF16);
  ep::check_range("the hidden size", form.hidden, 1, kWidest);
  ep::check_range("the experts' inner size", form.inner, 1, kWidest);
  ep::check_range("the number of experts", experts, 0, kWidest);
  ep::check_range("the number of tokens", batch.tokens, 0, INT32_MAX - kMostTokens);
  ep::check_range("top_k", batch.top_k, 0, INT32_MAX / kMostTokens);
  for (const int64_t choice : std::span(batch.choices, size_t{1} * batch.tokens * batch.top_k)) {
    if (choice >= -1 && choice <= experts) continue;
    throw ep::invalid(ep::words("a token chose expert ", choice, ", and there are ", experts),
                      ep::words("experts are numbered from 0; -1 and ", experts, " choose none"));
  }
}

Batch part_of(const Form& form, const Batch& batch, int first) {
  const size_t bytes = ep::bytes_of(form.type) * form.hidden * first;
  const size_t choices = static_cast<size_t>(batch.top_k) * first;
  return {.tokens = std::min(batch.tokens - first, kMostTokens),
          .top_k = batch.top_k,
          .input = batch.input + bytes,
          .choices = batch.choices + choices,
          .scales = batch.scales + choices,
          .output = batch.output + bytes};
}

void Groups::sort(const Batch& batch, int experts, int most_rows) {
  const auto for_choices = [&](auto visit) {
    for (int choice = 0; choice < batch.tokens * batch.top_k; ++choice) {
      const int64_t expert = batch.choices[choice];
      if (expert >= 0 && expert < experts) visit(choice, next_row_[expert]);
    }
  };
  next_row_.assign(experts, 0);
  for_choices([](int /*choice*/, int& count) { ++count; });
  all.clear();
  int row = 0;
  for (int expert = 0; expert < experts; ++expert) {
    int left = std::exchange(next_row_[expert], row);
    for (int64_t groups = ceil_div(left, most_rows); groups > 0; --groups) {
      const auto taken = static_cast<int>(ceil_div(left, groups));
      all.push_back({expert, row, taken});
      row += taken;
      left -= taken;
    }
  }
  choice_of_row.resize(row);
  for_choices([&](int choice, int& next) { choice_of_row[next++] = choice; });
}

}  // namespace tokenyard::moe
