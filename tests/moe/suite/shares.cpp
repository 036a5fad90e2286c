#include <algorithm>
#include <cstdio>
#include <numeric>

#include "moe/suite/records.h"

namespace tokenyard::moe::suite {
namespace {

uint64_t fetched_by(Records& records) {
  uint64_t bytes = 0;
  for (const auto& peer : records.shares->report().peers) bytes += peer.fetched_bytes;
  return bytes;
}

const Case any_placement("any_placement_and_any_order_of_layers", [](Rank& rank) {
  for (int round = 0; round < rank.rounds(12); ++round) {
    Records records(rank, rank.between(1, 4), rank.between(1, 9), rank.between(1, 9000));
    SharesSetup& setup = records.setup;
    setup.placement.assign(rank.ranks, {});
    for (int expert = setup.experts - 1; expert >= 0; --expert) {
      const int first = rank.between(0, rank.ranks - 1), second = rank.between(0, 2 * rank.ranks);
      setup.placement[first].push_back(expert);
      if (second != first && second < rank.ranks) setup.placement[second].push_back(expert);
    }
    Random own(mix(rank.random.bits(), rank.rank));
    setup.fetch = static_cast<Fetch>((round + rank.rank) % 4);
    setup.cache_bytes = own.between(0, 3) * setup.expert_bytes;
    records.load();

    const size_t held = setup.placement[rank.rank].size();
    const SharesReport& report = records.shares->report();
    expect(records.loaded.size() == held * setup.layers, "it loaded more than its share");
    expect(report.share_bytes == held * setup.layers * setup.expert_bytes, "the share's size");
    expect(
        report.buffer_bytes <= 2 * (setup.experts - held) * setup.expert_bytes + setup.cache_bytes,
        "the buffers' size");
    for (int step = 0, layer = 0; step < 20 + 10 * rank.rank; ++step) {
      std::vector<int64_t> choices(own.between(0, 3 * int64_t{setup.experts}));
      for (int64_t& choice : choices) choice = own.between(-1, setup.experts);
      layer =
          static_cast<int>((layer + (own.uniform() < 0.8 ? 1 : own.between(0, 3))) % setup.layers);
      records.use(layer, choices);
    }
    expect(records.shares->report().reloads == 0, "it went back to the disk");
    records.close();
  }
});

const Case prefetching("whole_layers_are_fetched_ahead_and_once", [](Rank& rank) {
  Records records(rank, 4, rank.ranks, (size_t{9} << 19) + 5);
  records.setup.fetch = Fetch::kPrefetch;
  records.load();
  records.use_every_layer();
  const SharesReport& report = records.shares->report();
  const uint64_t missing = rank.ranks - 1;
  expect(report.misses == missing && report.hits == 3 * missing, report.misses, " misses");
  // The last layer fetches the first.
  expect(fetched_by(records) == 5 * missing * records.setup.expert_bytes, "the bytes fetched");
  expect(report.buffer_bytes == 2 * missing * records.setup.expert_bytes, "not two buffers");
  expect((report.fetching > 0 && report.stalled > 0) == (missing > 0), "the times");
  if (rank.rank == 0)
    std::printf("the last rank is reached by %s\n", report.peers.back().way.c_str());
  records.close();
});

const Case routed("only_routed_experts_are_fetched_and_they_are_kept", [](Rank& rank) {
  if (rank.ranks == 1) return;
  // Ten layers each want one expert, and there are eight slots.
  Records records(rank, 10, 4 * rank.ranks, 100);
  records.setup.fetch = Fetch::kRouted;
  records.setup.placement.assign(rank.ranks, {});
  for (int expert = 0; expert < records.setup.experts; ++expert) {
    for (int holder = 0; holder < rank.ranks; ++holder) {
      if (expert / 4 != holder) records.setup.placement[holder].push_back(expert);
    }
  }
  records.load();
  for (int step = 0; step < 200; ++step) records.use(step % 10, {int64_t{4} * rank.rank});
  const SharesReport& report = records.shares->report();
  expect(fetched_by(records) == 100 * report.misses, "it fetched what nobody chose");
  expect(report.hits >= 130, "only ", report.hits,
         " hits, where the least recently used gets none");
  records.close();
});

const Case automatic("the_way_to_fetch_is_chosen_by_place_and_batch", [](Rank& rank) {
  Records records(rank, 3, 8 * rank.ranks, 100);
  records.load();
  const std::vector<SharesReport::Peer> peers = records.shares->report().peers;
  const auto far = std::ranges::find_if(
      peers, [](const auto& peer) { return peer.way != "own" && peer.way != "in place"; });
  if (far == peers.end()) {
    records.use_every_layer();
    expect(fetched_by(records) == 0 && records.shares->report().buffer_bytes == 0, "it copied");
  } else {
    records.use(0, {far - peers.begin()});
    expect(fetched_by(records) == 100, "a small batch fetched more than it needed");
    records.use_all(1);
    const uint64_t misses = records.shares->report().misses;
    records.use_all(2);
    expect(records.shares->report().misses == misses, "a large batch did not fetch ahead");
  }
  records.close();
});

const Case in_turn("slices_come_from_the_owners_in_turn", [](Rank& rank) {
  const std::vector<std::vector<Slice>> by_owner = {{{0}, {0}, {0}}, {}, {{2}}, {{3}, {3}}};
  std::vector<int> owners;
  for (const Slice& slice : take_in_turn(by_owner, 1)) owners.push_back(slice.owner);
  expect(owners == std::vector{2, 3, 0, 3, 0, 0}, "the order of slices");

  // Rank 0 has nothing, and the others everything.
  if (rank.ranks < 3 || rank.options.hosts > 0) return;
  Records records(rank, 1, 2 * (rank.ranks - 1), 1000);
  records.setup.fetch = Fetch::kRouted;
  std::vector<int> all(records.setup.experts);
  std::iota(all.begin(), all.end(), 0);
  records.setup.placement.assign(rank.ranks, all);
  records.setup.placement[0].clear();
  records.load();
  records.use_all(0);
  const auto& peers = records.shares->report().peers;
  const bool is_one_host = peers[1].way == peers.back().way;
  for (int owner = 1; rank.rank == 0 && is_one_host && owner < rank.ranks; ++owner) {
    expect(peers[owner].fetched_bytes == 2000, "rank ", owner, " gave ",
           peers[owner].fetched_bytes);
  }
  records.close();
});

const Case refusals("a_bad_setup_fails_on_every_rank", [](Rank& rank) {
  const bool is_last = rank.rank + 1 == rank.ranks;
  const auto fails = [&](ty_ep_status status, const char* text, auto spoil) {
    Records records(rank, 2, 2 * rank.ranks, 64);
    if (is_last) spoil(records.setup);
    expect_failure(status, text, [&] { records.load(); });
  };
  fails(TY_EP_INVALID, "to no rank", [](SharesSetup& setup) { setup.placement[0].clear(); });
  fails(TY_EP_INVALID, "twice", [](SharesSetup& setup) { setup.placement[0].push_back(0); });
  fails(TY_EP_INVALID, "a torn file", [](SharesSetup& setup) {
    setup.load = [](int, int) -> const std::byte* { throw ep::invalid("a torn file", "mend it"); };
  });
  if (rank.ranks == 1) return;
  fails(TY_EP_MISMATCH, "another shape", [](SharesSetup& setup) { ++setup.layers; });
  fails(TY_EP_MISMATCH, "another placement",
        [](SharesSetup& setup) { setup.placement[0].push_back(1); });
});

}  // namespace
}  // namespace tokenyard::moe::suite
