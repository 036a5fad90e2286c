#pragma once

#include <vector>

#include "moe/experts.h"

namespace tokenyard::moe {

// Working memory grows with the tokens, so longer batches are cut.
inline constexpr int kMostTokens = 4096;

// Throws ep::Failure, before anything is written.
void check_call(const Form& form, std::span<const Weights> weights, const Batch& batch);

// At most kMostTokens tokens, from `first` on.
Batch part_of(const Form& form, const Batch& batch, int first);

// A batch's choices, sorted by expert and then by token. A row is a place in that order.
struct Groups {
  struct Group {
    int expert, first_row, rows;
  };

  // An expert with more than `most_rows` gets several groups, of even sizes.
  void sort(const Batch& batch, int experts, int most_rows);

  int rows() const { return static_cast<int>(choice_of_row.size()); }

  std::vector<Group> all;
  std::vector<int> choice_of_row;  // token * top_k + which

 private:
  std::vector<int> next_row_;
};

}  // namespace tokenyard::moe
