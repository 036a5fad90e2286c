#include "moe/dwdp/shares.h"

#include <algorithm>

#include "base/random.h"
#include "ep/config.h"

namespace tokenyard::moe {
namespace {

// A layer that routes to this share of its missing experts says that the next will too.
constexpr double kPrefetchFrom = 0.75;

void check_setup(const SharesSetup& setup, int ranks) {
  ep::check_range("the number of layers", setup.layers, 1, 1 << 10);
  ep::check_range("the number of experts", setup.experts, 1, 1 << 16);
  ep::check_range("an expert's bytes", static_cast<int64_t>(setup.expert_bytes), 1,
                  int64_t{1} << 36);
  ep::check_range("the number of lists in the placement", std::ssize(setup.placement), ranks,
                  ranks);
  ep::check_placement(setup.placement, setup.experts);
}

void check_same_everywhere(ep::World& world, const SharesSetup& setup) {
  uint64_t placement = 0;
  for (const std::vector<int>& held : setup.placement) {
    placement = mix(placement, held.size());
    for (const int expert : held) placement = mix(placement, expert);
  }
  const uint64_t shape = mix(mix(setup.layers, setup.experts), setup.expert_bytes);
  for (const auto& [what, value] :
       {std::pair{"shape of experts", shape}, {"placement", placement}}) {
    const std::vector<uint64_t> all = world.gather(value);
    const auto other = std::ranges::find_if(all, [&](uint64_t each) { return each != all[0]; });
    if (other == all.end()) continue;
    const auto rank = static_cast<int>(other - all.begin());
    throw ep::Failure(TY_EP_MISMATCH,
                      ep::words("rank ", rank, " has another ", what, " than rank 0"),
                      "give every rank the same", rank);
  }
}

}  // namespace

std::vector<Slice> take_in_turn(const std::vector<std::vector<Slice>>& by_owner, int rank) {
  std::vector<Slice> slices;
  for (size_t turn = 0, before = SIZE_MAX; before != slices.size(); ++turn) {
    before = slices.size();
    for (size_t step = 1; step <= by_owner.size(); ++step) {
      const std::vector<Slice>& queue = by_owner[(rank + step) % by_owner.size()];
      if (turn < queue.size()) slices.push_back(queue[turn]);
    }
  }
  return slices;
}

Shares::Shares(ep::World& world, SharesSetup setup, MakeTransport make_transport)
    : setup_(std::move(setup)), rank_(world.rank()) {
  world.together([&] { check_setup(setup_, world.size()); });
  check_same_everywhere(world, setup_);
  TransportSetup sizes{.host = setup_.host, .timeout = setup_.timeout};
  holders_.resize(setup_.experts);
  for (int rank = 0; rank < world.size(); ++rank) {
    const std::vector<int>& held = setup_.placement[rank];
    sizes.share_bytes.push_back(held.size() * setup_.layers * setup_.expert_bytes);
    for (int index = 0; index < std::ssize(held); ++index)
      holders_[held[index]].push_back({rank, index});
  }
  report_.share_bytes = sizes.share_bytes[rank_];
  transport_ = make_transport(world, sizes);
  world.together([&] {
    std::byte* to = transport_->share_of(rank_);
    for (int layer = 0; layer < setup_.layers; ++layer) {
      for (const int expert : setup_.placement[rank_]) {
        transport_->write(to, {setup_.load(layer, expert), setup_.expert_bytes});
        to += setup_.expert_bytes;
      }
    }
  });
  transport_->publish(world);
  world.together([&] { choose_sources(); });
}

void Shares::choose_sources() {
  const auto ranks = static_cast<int>(setup_.placement.size());
  std::vector<bool> is_in_place(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    is_in_place[rank] =
        rank == rank_ || (transport_->share_of(rank) != nullptr &&
                          (setup_.fetch == Fetch::kInPlace ||
                           (setup_.fetch == Fetch::kAuto && transport_->is_as_fast(rank))));
    const char* way = rank == rank_       ? "own"
                      : is_in_place[rank] ? "in place"
                                          : transport_->way_to(rank);
    report_.peers.push_back({way});
  }
  for (int expert = 0; expert < setup_.experts; ++expert) {
    std::vector<Holder>& holders = holders_[expert];
    std::ranges::sort(holders, {}, [&](Holder holder) {
      return std::pair(!is_in_place[holder.rank], (holder.rank - rank_ + ranks) % ranks);
    });
    if (!is_in_place[holders[0].rank]) missing_.push_back(expert);
  }
  const size_t slots = std::min(2 * missing_.size() + setup_.cache_bytes / setup_.expert_bytes,
                                setup_.layers * missing_.size());
  slots_ = Slots(static_cast<int>(slots), setup_.layers, setup_.experts);
  report_.buffer_bytes = slots * setup_.expert_bytes;
  if (slots > 0) buffers_ = transport_->allocate_buffers(report_.buffer_bytes);
}

std::span<const std::byte* const> Shares::acquire(int layer, std::span<const int64_t> choices) {
  if (has_left_) throw ep::invalid("the model is closed", "load it again");
  ep::check_range("the layer", layer, 0, setup_.layers - 1);
  const Nanos start = ep::clock_now();
  finish_prefetch();

  std::vector<bool> is_routed(setup_.experts);
  for (const int64_t expert : choices) {
    if (expert >= 0 && expert < setup_.experts) is_routed[expert] = true;
  }
  slots_.visit(layer, is_routed);
  std::vector<int> wanted = missing_;
  std::erase_if(wanted, [&](int expert) { return !is_routed[expert]; });
  std::vector<int> absent = hold_or_list(layer, wanted);
  report_.misses += absent.size();
  report_.hits += wanted.size() - absent.size();

  // Each round but the last loses an owner.
  for (; !absent.empty(); absent = hold_or_list(layer, absent)) {
    for (const int expert : absent) {
      if (sources_of(expert).empty()) reload(layer, expert);
    }
    settle(carry_out(plan(layer, absent)));
  }

  places_.assign(setup_.experts, nullptr);
  for (const int expert : wanted) places_[expert] = slot_at(slots_.hold(layer, expert));
  for (int expert = 0; expert < setup_.experts; ++expert) {
    if (!is_routed[expert] || places_[expert] != nullptr) continue;
    const Holder holder = holders_[expert][0];
    places_[expert] = transport_->share_of(holder.rank) + offset_of(holder, layer);
  }
  if (missing_.empty()) return places_;

  report_.stalled += ep::clock_now() - start;
  const bool is_dense = wanted.size() >= kPrefetchFrom * missing_.size();
  if (setup_.fetch == Fetch::kPrefetch || (setup_.fetch != Fetch::kRouted && is_dense)) {
    const int next = (layer + 1) % setup_.layers;
    Pull pull = plan(next, hold_or_list(next, missing_));
    if (pull.slices.empty()) return places_;
    try {
      prefetch_ = std::async(std::launch::async, &Shares::carry_out, this, pull);
    } catch (const std::system_error&) {
      settle(carry_out(std::move(pull)));  // There is no thread to be had.
    }
  }
  return places_;
}

const SharesReport& Shares::report() {
  finish_prefetch();
  return report_;
}

void Shares::leave() {
  if (std::exchange(has_left_, true)) return;
  if (prefetch_.valid()) prefetch_.wait();
  prefetch_ = {};
  transport_->leave();
}

size_t Shares::offset_of(Holder holder, int layer) const {
  return (layer * setup_.placement[holder.rank].size() + holder.index) * setup_.expert_bytes;
}

// The owners that are left: those of this host, if there are any.
std::vector<Shares::Holder> Shares::sources_of(int expert) const {
  std::vector<Holder> near, far;
  for (const Holder holder : holders_[expert]) {
    if (report_.peers[holder.rank].is_lost) continue;
    (transport_->is_on_this_host(holder.rank) ? near : far).push_back(holder);
  }
  return near.empty() ? far : near;
}

// Holds those that are in a slot, and returns the others.
std::vector<int> Shares::hold_or_list(int layer, const std::vector<int>& experts) {
  std::vector<int> absent = experts;
  std::erase_if(absent, [&](int expert) { return slots_.hold(layer, expert) >= 0; });
  return absent;
}

// Gives a slot to each that has an owner left. A slice goes to the owner with the fewest so far.
Shares::Pull Shares::plan(int layer, const std::vector<int>& experts) {
  Pull pull{.layer = layer};
  std::vector<std::vector<Slice>> by_owner(setup_.placement.size());
  const size_t most = transport_->slice_bytes();
  for (const int expert : experts) {
    const std::vector<Holder> sources = sources_of(expert);
    if (sources.empty()) continue;
    pull.experts.push_back(expert);
    std::byte* to = slot_at(slots_.assign(layer, expert));
    for (size_t done = 0; done < setup_.expert_bytes; done += most) {
      const Holder source =
          std::ranges::min(sources, {}, [&](Holder each) { return by_owner[each.rank].size(); });
      by_owner[source.rank].push_back({source.rank, offset_of(source, layer) + done, to + done,
                                       std::min(most, setup_.expert_bytes - done)});
    }
  }
  pull.slices = take_in_turn(by_owner, rank_);
  return pull;
}

// On either thread, so it touches only the transport.
Shares::Pull Shares::carry_out(Pull pull) {
  const Nanos start = ep::clock_now();
  try {
    transport_->read(pull.slices);
  } catch (...) {
    pull.failure = std::current_exception();
  }
  pull.took = ep::clock_now() - start;
  return pull;
}

void Shares::settle(const Pull& pull) {
  report_.fetching += pull.took;
  std::vector<uint64_t> bytes(report_.peers.size());
  for (const Slice& slice : pull.slices) bytes[slice.owner] += slice.bytes;
  std::vector<bool> has_failed(bytes.size(), pull.failure != nullptr);
  for (int rank = 0; rank < std::ssize(bytes); ++rank) {
    if (bytes[rank] == 0) continue;
    if (transport_->is_lost(rank)) has_failed[rank] = report_.peers[rank].is_lost = true;
    if (!has_failed[rank]) report_.peers[rank].fetched_bytes += bytes[rank];
  }
  for (const int expert : pull.experts) {
    const auto spoils = [&](Holder holder) { return has_failed[holder.rank]; };
    if (std::ranges::any_of(holders_[expert], spoils)) slots_.discard(pull.layer, expert);
  }
  if (pull.failure != nullptr) std::rethrow_exception(pull.failure);
}

void Shares::finish_prefetch() {
  if (prefetch_.valid()) settle(prefetch_.get());
}

void Shares::reload(int layer, int expert) {
  if (!setup_.reloads) {
    const int owner = holders_[expert][0].rank;
    throw ep::Failure(
        TY_EP_PEER_LOST,
        ep::words("rank ", owner, " has died or is late, and no other has expert ", expert),
        "see that rank's output; let shares overlap, or allow reloading from disk", owner);
  }
  const Nanos start = ep::clock_now();
  const std::span bytes(setup_.load(layer, expert), setup_.expert_bytes);
  const int slot = slots_.assign(layer, expert);
  try {
    transport_->write(slot_at(slot), bytes);
  } catch (...) {
    slots_.discard(layer, expert);
    throw;
  }
  report_.fetching += ep::clock_now() - start;
  ++report_.reloads;
}

}  // namespace tokenyard::moe
