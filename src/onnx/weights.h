#pragma once

#include <map>
#include <vector>

#include "model/graph.h"
#include "onnx/step.h"

namespace tokenyard::onnx {

// Tells a file's weights from its other constants. ONNX does not mark them, so a stored tensor is a
// weight if an operator uses it as one, directly or through operators on constants.
class WeightLedger {
 public:
  // Returns its number, for Value::sources. `holder` is what has it in the file, and gives the same
  // number each time; it is null for a tensor that a node fills. For `blank`, see Step.
  int add(const Stored& tensor, const void* holder, bool blank);

  struct Reading {
    std::vector<int> sources;  // Ascending.
    double bytes = 0;          // Of the parts that are read.
  };

  // The stored tensors that a step reads as weights. Also books their scales and true shapes.
  // `folding` says that it only turns constants into other constants.
  Reading read_by(const Step& step, bool folding);

  bool reads_a_matrix(const Step& step);

  // Fills Graph::weights, and turns the operators' sources into positions in it.
  void settle(Graph& graph) const;

 private:
  struct Entry {
    Weight weight;
    double bits = 0;  // For each value.
    std::optional<std::array<double, 4>> corners;
    bool blank = false;
    bool in_file = true;
    int scale_of = -1;
  };

  bool is_weight(int source, const Step& step, size_t slot, bool folding) const;
  std::vector<bool> rotary_frequencies(const Graph& graph) const;
  void tie_transposed_copies(Graph& graph) const;

  std::vector<Entry> entries_;
  std::map<const void*, int> by_holder_;
};

}  // namespace tokenyard::onnx
