#pragma once

#include <map>
#include <string>
#include <vector>

#include "gateway/backend.h"
#include "policy/router.h"

namespace tokenyard::gateway {

// The back ends of one base model, behind a router of their own, so that one model's queue never
// holds up another's. A back end is in one pool alone, which keeps its counts exact.
struct Pool {
  struct Name {
    std::vector<int> replicas;  // That list it, sorted.
    bool adapter = false;
  };

  Pool(Context& context, std::string base_model, const Lineup& lineup, std::function<void()> wake);

  void join(Backend& backend, Nanos now);
  void leave(Backend& backend, Nanos now);
  void index_names();

  // The replicas that may serve a job, usable or not.
  std::vector<int> candidates(const Job& job) const;
  int count_usable() const;

  // Corrects estimates of prompt lengths by what the engines count.
  void learn_length(int32_t estimated, int32_t counted);
  double length_correction() const;
  void rescale(Job& job) const;

  const std::string
      model;  // Empty for back ends that list none, which take the names of no other pool.
  Router router;
  http::Timer timer;
  std::vector<Backend*> replicas;  // By the router's index; null where one has left.
  std::map<std::string, Name, std::less<>> names;
  double estimated_tokens;  // Decaying sums.
  double counted_tokens;
};

// What a router is told of a back end.
ty_replica describe(const Backend& backend);

}  // namespace tokenyard::gateway
