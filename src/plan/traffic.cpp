#include "plan/traffic.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

namespace tokenyard {
namespace {

constexpr int64_t kGeneratedRequests = 4000;
constexpr int64_t kTraceRequests = 100'000;
constexpr size_t kSamplesPerClass = 200;

// Evenly spaced by prompt length, so that the tails are there in their true share.
void thin_out(std::vector<Traffic::Sample>& all, std::vector<Traffic::Sample>& kept) {
  const auto key = [](const Traffic::Sample& s) {
    return std::tuple(s.request.input_tokens, s.request.output_tokens, s.cached_tokens,
                      s.request.class_index);
  };
  std::ranges::sort(all, {}, key);
  const size_t count = std::min(all.size(), kSamplesPerClass);
  for (size_t i = 0; i < count; ++i) {
    const Traffic::Sample& sample = all[(2 * i + 1) * all.size() / (2 * count)];
    if (kept.empty() || key(kept.back()) != key(sample)) kept.push_back(sample);
    kept.back().share += 1.0 / count;
  }
}

}  // namespace

Traffic::Traffic(const Workload& workload) {
  Workload head = workload;
  head.num_requests =
      workload.trace ? std::min(workload.num_requests, kTraceRequests) : kGeneratedRequests;
  RequestStream stream(head);
  std::vector<std::vector<Sample>> by_class(workload.classes.size());
  std::unordered_set<uint64_t> seen;
  while (auto request = stream.next()) {
    int32_t cached = 0;
    for (const PrefixSegment& segment : request->prefix) {
      if (!seen.insert(segment.key).second) cached = segment.end_token - 1;
    }
    request->prefix = {};
    by_class[request->class_index].push_back({*request, cached});
    const double output = std::max(request->output_tokens, 1);
    mean_input += 1.0 * request->input_tokens / head.num_requests;
    mean_cached += 1.0 * cached / head.num_requests;
    mean_output += output / head.num_requests;
    mean_context += output * (request->input_tokens + output / 2) / head.num_requests;
  }
  mean_context /= mean_output;
  for (auto& members : by_class) thin_out(members, samples);
  for (const RequestClass& c : workload.classes) objectives.push_back(c.objectives);
}

Traffic Traffic::for_pool(Role role, const Workload& workload) const {
  Traffic traffic = *this;
  std::ranges::transform(workload.classes, traffic.objectives.begin(), &RequestClass::objectives);
  if (role == Role::kDecode) traffic.mean_cached = 0;
  if (role != Role::kPrefill) return traffic;
  for (Sample& sample : traffic.samples) sample.request.output_tokens = 1;
  traffic.mean_output = 1;
  traffic.mean_context = mean_input;
  return traffic;
}

}  // namespace tokenyard
