#include "calibrate/episodes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>

#include "base/distribution.h"

namespace tokenyard {
namespace {

constexpr std::array kEpisodeKinds = {"short prompts alone", "long prompts alone",
                                      "2 or 3 in a row", "4 to 7 in a row", "8 or more in a row"};
constexpr size_t kFewestOfKind = 8;
constexpr size_t kMostSorted = 1'000'000;
constexpr double kMostPrefixesLost = 0.05;

// The share of blocks that a kind must compute again, because another kind had them first.
double prefixes_lost(const Trace& trace, const std::vector<Episodes>& kinds) {
  std::unordered_map<uint64_t, unsigned> holders;
  double blocks = 0;
  for (size_t kind = 0; kind < kinds.size(); ++kind) {
    for (const size_t request : kinds[kind].requests) {
      for (const PrefixSegment& segment : trace.requests[request].prefix)
        holders[segment.key] |= 1U << kind;
      blocks += std::ssize(trace.requests[request].prefix);
    }
  }
  double lost = 0;
  for (const auto& [key, bits] : holders) lost += std::popcount(bits) - 1;
  return ratio(lost, blocks);
}

}  // namespace

std::vector<Episodes> sort_into_episodes(const Trace& trace, const std::vector<size_t>& requests,
                                         std::span<const Nanos> durations_ns) {
  if (requests.size() > kMostSorted) return {{"", requests}};
  const auto request = [&](size_t i) -> const Request& { return trace.requests[requests[i]]; };
  std::vector<double> prompts(requests.size());
  for (size_t i = 0; i < prompts.size(); ++i) prompts[i] = request(i).input_tokens;
  const double usual_prompt = quantile_of(prompts, 0.5);

  std::array<std::vector<size_t>, kEpisodeKinds.size()> by_kind;
  for (size_t first = 0, end = 0; first < requests.size(); first = end) {
    for (Nanos empty_ns = request(first).arrival_ns;
         end < requests.size() && request(end).arrival_ns <= empty_ns; ++end)
      empty_ns = std::max(empty_ns, request(end).arrival_ns + durations_ns[end]);
    const size_t kind = end - first == 1
                            ? size_t{prompts[first] > usual_prompt}
                            : std::min<size_t>(std::bit_width(end - first), by_kind.size() - 1);
    for (size_t i = first; i < end; ++i) by_kind[kind].push_back(requests[i]);
  }

  // A kind that is too rare joins the commonest.
  std::vector<size_t>& commonest =
      *std::ranges::max_element(by_kind, {}, &std::vector<size_t>::size);
  for (std::vector<size_t>& kind : by_kind) {
    if (kind.size() >= kFewestOfKind || &kind == &commonest) continue;
    commonest.insert(commonest.end(), kind.begin(), kind.end());
    kind.clear();
  }
  std::ranges::sort(commonest);
  std::vector<Episodes> kinds;
  for (size_t kind = 0; kind < by_kind.size(); ++kind) {
    if (!by_kind[kind].empty()) kinds.push_back({kEpisodeKinds[kind], std::move(by_kind[kind])});
  }
  if (kinds.size() == 1 || prefixes_lost(trace, kinds) > kMostPrefixesLost) return {{"", requests}};
  return kinds;
}

}  // namespace tokenyard
