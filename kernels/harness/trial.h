#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "problem.h"

namespace harness {

// Why a player is out.
struct Foul {
  std::string verdict;  // wrong, crashed, hung, refused, "not checked" or "no device"
  std::string reason;
};

// Memory that players share. They cannot resize it.
struct Arena {
  Arena();  // With room for the problem's largest shape.

  int descriptor;
  std::byte* memory;
};

struct Accuracy {
  double worst_error = 0;
  double share_checked = 0;  // Of the output's rows, in the call of which most were.
};

// Calls of one shape. It keeps its own copy of all that a player could change.
class Trial {
 public:
  Trial(const Arena& arena, const Sizes& sizes, int threads);

  const Call& call() const { return call_; }
  std::string describe() const;  // "m=1, n=2"

  // Moves the arrays. If `is_tight`, each is aligned only to its values and ends at a page's end.
  void place(bool is_tight);

  // New inputs, with poison in the output and the guard zones.
  void fill();

  // Compares random rows with the reference until the time is up. Throws Foul.
  void check(double seconds, Accuracy& accuracy) const;

  std::string locate(int64_t offset) const;  // "4 bytes past the end of a"

 private:
  int64_t columns() const;
  int64_t rows() const;
  std::vector<double> expected(int64_t row) const;
  void draw();
  void check_surroundings() const;

  // visit(input, its bytes in the arena, ours, how many), for each input or entry of a list.
  template <class Visit>
  void visit_inputs(Visit visit) const;

  std::byte* memory_;
  Call call_{};
  std::vector<std::vector<float>> values_;
  std::vector<std::vector<uint16_t>> halves_;  // Of inputs that are not stored as their values are.
  double typical_ = 0;                         // The root mean square of an output.
};

}  // namespace harness
