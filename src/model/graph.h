#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace tokenyard {

// A value that flows between operators.
struct Tensor {
  std::string name;
  std::string type;  // "float32", "int64"; "unknown" where the shape is only a guess.
  std::vector<int64_t> shape;
  double values = 0;
  double bytes = 0;
  bool real = false;  // Floating-point or quantized, so that it can have a gradient.
};

// A learnt tensor. Transposed, cast or dequantized, it is still the same one.
struct Weight {
  std::string name;
  std::vector<int64_t> shape;
  int64_t parameters = 0;  // Unpacked, and without scales and zero points.
  double bytes = 0;        // As stored, with them.
};

struct Operator {
  enum class Kind {
    kView,         // Moves no data.
    kElementwise,  // Bound by memory: activations, norms, pooling, copies.
    kLookup,       // Reads only as much of its table as it writes.
    kProduct,      // Matrix products, recurrent cells included.
    kConvolution,
    kAttention,
    kExperts,
    kUnknown,
  };

  std::string name;
  std::string type;  // With its domain, unless that is the standard one: "com.microsoft.MoE".
  Kind kind = Kind::kElementwise;
  std::vector<int> inputs;   // In Graph::tensors: the graph's inputs and operators' outputs.
  std::vector<int> outputs;  // In Graph::tensors.
  std::vector<int> weights;  // In Graph::weights.

  double flops = 0;    // Of one run's products; a multiply-add counts 2.
  double repeats = 1;  // How often it runs: more in a loop.
  int experts = 0;     // For kExperts, like `top_k`.
  int top_k = 0;
  double weight_bytes = 0;  // What one run takes of `weights`: less than all, if it has a slice.
  int64_t turns = 1;        // The time steps of a recurrent cell, each of which waits for the last.
};

// A network with its constants folded, its functions and subgraphs inlined, and its shapes known.
struct Graph {
  std::string name;
  std::string producer;
  int64_t opset = 0;
  int64_t batch = 1;                          // The samples that the shapes are for.
  std::map<std::string, int64_t> dimensions;  // What its symbolic ones were bound to.
  std::vector<Tensor> tensors;
  std::vector<Weight> weights;
  std::vector<Operator> operators;  // Each comes after those whose outputs it reads.
  std::vector<int> inputs;          // In `tensors`, like `outputs`.
  std::vector<int> outputs;
  std::vector<std::string> notes;    // What was assumed, for the user to see.
  std::vector<Tensor> constants;     // What its folded nodes make.
  double constant_bytes = 0;         // Stored, but not weights: statistics, masks, sizes.
  std::set<std::string> data_files;  // That hold its weights, from its own folder.

  int64_t parameters() const;
  double weight_bytes() const;
  double forward_flops() const;
  std::map<std::string, int> unknown_operators() const;  // How many of each type.
};

// An operator that multiplies or looks up a weight, and the light ones that follow it.
struct GraphLayer {
  int begin = 0;  // Its operators, as positions in Graph::operators.
  int end = 0;
  int main = 0;              // The one that it is named after.
  std::vector<int> weights;  // Those that no earlier layer uses.
  int64_t parameters = 0;    // Of those.
  double flops = 0;
};

// Every operator is in exactly one.
std::vector<GraphLayer> layers_of(const Graph& graph);

}  // namespace tokenyard
