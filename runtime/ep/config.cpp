#include "ep/config.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/random.h"

namespace tokenyard::ep {
namespace {

constexpr int kLargestCount = 1 << 20;
constexpr int64_t kLargestHeap = int64_t{1} << 40;

std::vector<std::vector<int>> even_placement(int experts, int ranks) {
  std::vector<std::vector<int>> held(ranks);
  int next = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    held[rank].resize(experts / ranks + (rank < experts % ranks ? 1 : 0));
    std::iota(held[rank].begin(), held[rank].end(), next);
    next += static_cast<int>(held[rank].size());
  }
  return held;
}

std::vector<std::vector<int>> read_placement(const ty_ep_config& config, int ranks) {
  if (config.placement == nullptr || config.placement_offsets == nullptr) {
    throw invalid("only one of placement and placement_offsets is given", "give both or neither");
  }
  std::vector<std::vector<int>> held(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    const int first = config.placement_offsets[rank], end = config.placement_offsets[rank + 1];
    check_range("an offset of the placement", first, 0, kLargestCount);
    check_range("an offset of the placement", end, first, kLargestCount);
    held[rank].assign(config.placement + first, config.placement + end);
  }
  check_placement(held, config.experts);
  return held;
}

}  // namespace

void check_placement(const std::vector<std::vector<int>>& held, int experts) {
  std::vector<int> last_holder(experts, -1);
  for (int rank = 0; rank < std::ssize(held); ++rank) {
    for (const int expert : held[rank]) {
      check_range("an expert of the placement", expert, 0, experts - 1);
      if (std::exchange(last_holder[expert], rank) != rank) continue;
      throw invalid(words("the placement gives expert ", expert, " to rank ", rank, " twice"),
                    "put its copies on different ranks");
    }
  }
  const auto homeless = std::ranges::find(last_holder, -1);
  if (homeless == last_holder.end()) return;
  throw invalid(words("the placement gives expert ", homeless - last_holder.begin(), " to no rank"),
                "every expert needs at least one");
}

Config::Config(const ty_ep_config& given, int ranks) : ty_ep_config(given) {
  check_range("the number of ranks", ranks, 1, TY_EP_MAX_RANKS);
  check_range("experts", experts, 1, kLargestCount);
  check_range("top_k", top_k, 1, TY_EP_MAX_TOP_K);
  check_range("hidden", hidden, 1, kLargestCount);
  check_range("type", type, TY_EP_F32, TY_EP_F16);
  // Rows are numbered with 32 bits.
  check_range("max_tokens", max_tokens, 1, std::min(kLargestCount, INT32_MAX / ranks / top_k));
  check_range("max_rows", max_rows, 0, INT32_MAX);
  check_range("mode", mode, TY_EP_AUTO, TY_EP_HIGH_THROUGHPUT);
  check_range("device", device, TY_EP_CPU, TY_EP_CUDA);
  check_range("blocks", blocks, 0, 1024);
  check_range("timeout_ms", timeout_ms, 0, INT32_MAX);
  check_range("heap_bytes", static_cast<int64_t>(heap_bytes), 0, kLargestHeap);
  if (max_rows == 0) max_rows = ranks * max_tokens * top_k;
  if (timeout_ms == 0) timeout_ms = kDefaultTimeoutMs;
  const bool is_even = placement == nullptr && placement_offsets == nullptr;
  experts_of = is_even ? even_placement(experts, ranks) : read_placement(given, ranks);
  if (host != nullptr) label = host;
  placement = placement_offsets = nullptr;
  host = nullptr;
}

void check_agreement(World& world, const Config& config) {
  uint64_t placement = 0;
  for (const std::vector<int>& held : config.experts_of) {
    placement = mix(placement, held.size());
    for (const int expert : held) placement = mix(placement, expert);
  }
  const std::pair<const char*, uint64_t> settings[] = {
      {"the library's version", TY_EP_VERSION},
      {"experts", config.experts},
      {"top_k", config.top_k},
      {"hidden", config.hidden},
      {"type", config.type},
      {"max_tokens", config.max_tokens},
      {"max_rows", config.max_rows},
      {"mode", config.mode},
      {"device", config.device},
      {"blocks", config.blocks},
      {"heap_bytes", config.heap_bytes},
      {"the checksum of the placement", placement}};
  std::array<uint64_t, 32> mine{};  // With room, so that later versions gather as many bytes.
  for (size_t i = 0; i < std::size(settings); ++i) mine[i] = settings[i].second;
  const auto all = world.gather(mine);
  for (size_t i = 0; i < std::size(settings); ++i) {
    for (int rank = 1; rank < world.size(); ++rank) {
      if (all[rank][i] == all[0][i]) continue;
      throw Failure(TY_EP_MISMATCH,
                    words("ranks disagree on ", settings[i].first, ": rank 0 has ", all[0][i],
                          ", and rank ", rank, " has ", all[rank][i]),
                    "create the group with the same configuration on every rank", rank);
    }
  }
}

const char* type_name(int type) { return std::array{"f32", "bf16", "f16", "fp8"}.at(type); }

}  // namespace tokenyard::ep
