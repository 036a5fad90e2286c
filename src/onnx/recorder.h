#pragma once

#include <string>
#include <vector>

#include "model/graph.h"
#include "onnx/limits.h"
#include "onnx/step.h"
#include "onnx/weights.h"

namespace tokenyard::onnx {

// Builds a Graph from steps. A step on constants alone leaves no operator.
class Recorder {
 public:
  Recorder(Graph& graph, Budget& budget) : graph_(graph), budget_(budget) {}

  Value add_stored(const Stored& tensor);
  void add_input(const std::string& name, Value& value);
  void add_output(const std::string& name, const Value& value);

  // Links the step's outputs to their tensors, or to the weights that they are made from.
  void record(Step& step);
  void assume(const std::string& assumption, const std::string& node);

  // A point in the recording, to measure from or go back to.
  struct Mark {
    size_t operators = 0;
    size_t tensors = 0;
    size_t constants = 0;
    size_t assumptions = 0;
  };
  Mark mark() const;
  void rewind(const Mark& mark);
  void repeat(const Mark& mark, double count);
  double flops_since(const Mark& mark) const;

  // Gives a tensor made since `mark` the name that it has outside its function or subgraph.
  void rename(const Value& value, const std::string& name, const Mark& mark);

  void finish();

 private:
  struct Assumption {
    std::string text;
    std::string node;
  };

  int add_tensor(const std::string& name, const Value& value);
  void add_constants(Step& step, const std::vector<int>& sources);
  void add_operator(Step& step, std::vector<int> inputs);
  void write_notes();

  Graph& graph_;
  Budget& budget_;
  WeightLedger ledger_;
  std::vector<Assumption> assumptions_;
};

}  // namespace tokenyard::onnx
