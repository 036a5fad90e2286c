#include "moe/suite/records.h"

#include <numeric>

#include "moe/plugin.h"

namespace tokenyard::moe::suite {

Records::Records(Rank& rank, int layers, int experts, size_t bytes)
    : setup{.layers = layers, .experts = experts, .expert_bytes = bytes}, rank_(rank) {
  setup.placement.resize(rank.ranks);
  for (int expert = 0; expert < experts; ++expert)
    setup.placement[expert % rank.ranks].push_back(expert);
  if (rank.options.hosts > 0) setup.host = std::to_string(rank.rank % rank.options.hosts);
  setup.load = [this](int layer, int expert) {
    loaded.emplace_back(layer, expert);
    record_ = bytes_of(layer, expert);
    return record_.data();
  };
}

void Records::load() {
  const MakeTransport transport =
      ep::Device::kind() == TY_EP_CUDA ? cuda_back_end().make_transport : host_transport;
  shares = std::make_unique<Shares>(world_of(rank_), setup, transport);
}

void Records::use(int layer, const std::vector<int64_t>& choices) {
  const auto places = shares->acquire(layer, choices);
  std::vector<std::byte> found(setup.expert_bytes);
  for (const int64_t expert : choices) {
    if (expert < 0 || expert >= setup.experts) continue;
    rank_.device.copy(found.data(), places[expert], found.size());
    rank_.device.wait();
    const std::vector<std::byte> wanted = bytes_of(layer, static_cast<int>(expert));
    expect(std::memcmp(found.data(), wanted.data(), found.size()) == 0, "expert ", expert,
           " of layer ", layer, " is wrong");
  }
}

void Records::use_all(int layer) {
  std::vector<int64_t> all(setup.experts);
  std::iota(all.begin(), all.end(), 0);
  use(layer, all);
}

void Records::use_every_layer() {
  for (int layer = 0; layer < setup.layers; ++layer) use_all(layer);
}

void Records::close() {
  shares->leave();
  for (int waits = 0; shares->is_needed(); ++waits) {
    expect(waits < 60'000, "the share is still needed after a minute");
    ep::suite::sleep_for_micros(1000);
  }
  shares.reset();
}

std::vector<std::byte> Records::bytes_of(int layer, int expert) const {
  std::vector<std::byte> bytes(ep::round_up(setup.expert_bytes, sizeof(uint64_t)));
  Random random(mix(layer, expert));
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    const uint64_t word = random.bits();
    std::memcpy(bytes.data() + at, &word, sizeof(word));
  }
  return bytes;
}

}  // namespace tokenyard::moe::suite
