#include "cluster/resize.h"

#include <algorithm>
#include <tuple>

namespace tokenyard::cluster {
namespace {

// Each drain's cost is above the last one's, so that pods go in the order in which they drained.
constexpr int64_t kFirstDrainCost = -2'000'000'000;

bool has_ordinals(std::span<const Candidate> pods) {
  return !pods.empty() &&
         std::ranges::all_of(pods, [](auto& one) { return one.pod.ordinal.has_value(); });
}

// Sorts them as their controller would remove them, and gives for each the size at which it is the
// last to stay. Where the controller has no preference, the idlest is first.
std::vector<int> sort_for_removal(std::vector<Candidate>& pods, int replicas) {
  std::ranges::sort(pods, {}, [](const Candidate& one) {
    return std::tuple(-one.pod.ordinal.value_or(0), one.pod.progress, one.pod.cost,
                      one.usage.usable, one.usage.in_flight, std::string_view(one.pod.name));
  });
  std::vector<int> sizes(pods.size());
  const bool ordinals = has_ordinals(pods);
  // A StatefulSet may start its ordinals above 0, which its scale does not tell.
  const int first =
      ordinals && *pods.front().pod.ordinal >= replicas ? *pods.back().pod.ordinal : 0;
  for (size_t i = 0; i < pods.size(); ++i)
    sizes[i] = ordinals ? *pods[i].pod.ordinal - first + 1 : static_cast<int>(pods.size() - i);
  return sizes;
}

// An ordinal stays even if it is unready, so enough must stay above it to serve in its place.
int size_that_serves(std::span<const Candidate> pods, std::span<const int> sizes, int wanted) {
  int size = wanted;
  int ready = 0;
  for (size_t i = pods.size(); i-- > 0 && ready < wanted;) {
    if (!pods[i].pod.ready()) continue;
    ++ready;
    size = std::max(size, sizes[i]);
  }
  return size;
}

Move drain_of(Pod pod, std::span<const Candidate> pods) {
  pod.cost = kFirstDrainCost;
  for (const Candidate& other : pods) {
    if (other.pod.draining && other.pod.cost < 0) pod.cost = std::max(pod.cost, other.pod.cost + 1);
  }
  return {.kind = Move::Kind::kDrain, .pod = std::move(pod)};
}

}  // namespace

bool is_predictable(std::span<const Candidate> pods, int replicas) {
  const auto of_first = [&](const Candidate& one) { return one.pod.owner == pods[0].pod.owner; };
  return has_ordinals(pods) ||
         (std::ssize(pods) <= replicas && std::ranges::all_of(pods, of_first));
}

Move next_move(std::vector<Candidate> pods, int replicas, int wanted, bool overdue) {
  if (wanted > replicas) return {Move::Kind::kScale, wanted};
  const std::vector<int> sizes = sort_for_removal(pods, replicas);
  if (has_ordinals(pods)) wanted = std::min(size_that_serves(pods, sizes, wanted), replicas);
  for (size_t i = 0; i < pods.size(); ++i) {
    if (pods[i].pod.draining && sizes[i] <= wanted)
      return {.kind = Move::Kind::kUndrain, .pod = pods[i].pod};
  }
  if (wanted == replicas) return {};
  if (!is_predictable(pods, replicas)) return overdue ? Move{Move::Kind::kScale, wanted} : Move();

  int reachable = wanted;  // Without losing a pod that is not drained.
  for (size_t i = 0; i < pods.size() && sizes[i] > wanted; ++i) {
    if (sizes[i] > replicas) continue;  // It is on its way out already.
    if (!pods[i].pod.draining) return drain_of(pods[i].pod, pods);
    if (!pods[i].drained) reachable = std::max(reachable, sizes[i]);
  }
  return reachable < replicas ? Move{Move::Kind::kScale, reachable} : Move();
}

int target_of(std::span<const Candidate> pods, int replicas) {
  const auto staying = std::ranges::count_if(pods, [](auto& one) { return !one.pod.draining; });
  const auto missing = std::max<int64_t>(replicas - std::ssize(pods), 0);
  return static_cast<int>(std::min<int64_t>(staying + missing, replicas));
}

}  // namespace tokenyard::cluster
