#pragma once

#include <string>
#include <vector>

#include "astra/training.h"
#include "model/graph.h"

namespace tokenyard::astra {

enum class Collective { kNone, kAllReduce, kAllGather, kReduceScatter, kAllToAll };

// The ranks that a collective joins.
enum class Peers {
  kTensor,
  kData,
  kExperts,       // With different experts, and different tokens.
  kExpertCopies,  // With the same experts.
};

struct Message {
  Collective collective = Collective::kNone;
  Peers peers = Peers::kTensor;
  int64_t bytes = 0;  // What one rank puts in, as ASTRA-sim counts: for an all-gather, its slice.

  explicit operator bool() const { return collective != Collective::kNone; }
};

// What one GPU computes for one micro-batch.
struct Work {
  double seconds = 0;
  double flops = 0;
  double memory_bytes = 0;

  Work& operator+=(const Work& other) {
    seconds += other.seconds;
    flops += other.flops;
    memory_bytes += other.memory_bytes;
    return *this;
  }
  Work operator*(double times) const {
    return {seconds * times, flops * times, memory_bytes * times};
  }
};

struct Pass {
  Work work;
  Message message;  // Follows the work.
};

// One row of a workload, on one GPU.
struct Layer {
  // Weights that an earlier layer owns, as a tied head uses the embedding's.
  struct Loan {
    int owner = 0;
    int weight = 0;  // Tells one owner's apart.
    double parameters = 0;
  };

  std::string name;
  Pass forward;
  Pass input_gradient;
  Pass weight_gradient;
  Work update;
  Message gather;  // Of sharded weights, before each pass that reads them.

  double parameters = 0;        // That it owns, before any sharding over `copies`.
  Peers copies = Peers::kData;  // The ranks that have the same ones.
  std::vector<Loan> loans;
  double boundary_bytes = 0;  // What a next pipeline stage would receive. 0: none may start here.

  double seconds() const {
    return forward.work.seconds + input_gradient.work.seconds + weight_gradient.work.seconds;
  }
};

// Layers with their compute, and the collectives of tensor and expert parallelism. Throw Error.
std::vector<Layer> training_layers(const Model& model, int64_t sequence_length,
                                   const Training& training);
std::vector<Layer> training_layers(const Graph& graph, const Training& training);

// Adds what follows from a layer's parameters: the data-parallel collectives and the update.
void add_updates(std::vector<Layer>& layers, const Training& training);

// Letters, digits and "_./-" only, and not at the start: a field of the text format ends at a
// space, and ASTRA-sim copies it into CSV files.
std::string plain_name(std::string_view name);
void make_names_plain_and_unique(std::vector<Layer>& layers);

std::string_view name_of(Collective collective);  // "all_reduce"
std::string_view name_of(Peers peers);

int ranks_among(Peers peers, const Training& training);

// The ranks over which a layer's weights are sharded.
inline int slices_of(const Layer& layer, const Training& training) {
  return training.sharded ? ranks_among(layer.copies, training) : 1;
}

// At least 1. Throws Error if it is absurd.
int64_t whole_bytes(double bytes);

// Nothing, among one rank.
Message message_of(Collective collective, Peers peers, double bytes, const Training& training);

}  // namespace tokenyard::astra
