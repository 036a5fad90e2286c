#include "ep/cpu/fabric.h"

#include <sched.h>

#include <algorithm>
#include <numeric>

#include "ep/protocol/blame.h"
#include "ep/tcp/network.h"

namespace tokenyard::ep {
namespace {

// Longer than a layer's usual imbalance, since waking takes tens of microseconds.
constexpr Nanos kSpin = 2 * kMillisecond;

// How often a sleeper looks for dead peers, or serves the network.
constexpr Nanos kWatchInterval = 20 * kMillisecond;
constexpr Nanos kNetworkInterval = 100 * kMicrosecond;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// mpirun binds each rank to a core of its own, so the cores of all count.
bool outnumber_cores(World& world, const std::vector<Place>& places) {
  cpu_set_t mine{}, cores{};
  sched_getaffinity(0, sizeof(mine), &mine);
  const std::vector<cpu_set_t> all = world.gather(mine);
  int ranks = 0;
  for (int rank = 0; rank < world.size(); ++rank) {
    if (places[rank].machine != places[world.rank()].machine) continue;
    CPU_OR(&cores, &cores, &all[rank]);
    ++ranks;
  }
  return ranks > CPU_COUNT(&cores);
}

}  // namespace

Fabric::Fabric(World& world, const std::vector<Place>& places, const Shape& shape, Nanos timeout)
    : shape_(shape),
      rank_(world.rank()),
      timeout_(timeout),
      spin_(outnumber_cores(world, places) ? 0 : kSpin),
      windows_(std::make_unique<SharedWindows>(world, places, shape.window_bytes)) {
  for (int peer = 0; peer < shape.ranks; ++peer) {
    if (window(peer) == nullptr) remote_.push_back(peer);
  }
  if (remote_.empty()) return;
  const std::span own(window(rank_), shape.heap_at);
  network_ = world.connect(own, remote_);
  if (network_ == nullptr) network_ = connect_by_tcp(world, places, own, remote_, timeout);
}

Fabric::~Fabric() {
  // A forked child is no rank, and has no windows.
  const bool is_rank = getpid() == process_;
  if (is_rank && !failed()) tell_all({Fault::kLeft, rank_});
  if (network_ == nullptr || (is_rank && network_->close(see_others_leave()))) return;
  std::ignore = network_.release();
  std::ignore = windows_.release();
}

void Fabric::put(int peer, const Put& put) {
  network_bytes_ += sizeof(Envelope) + put.bytes;
  network_->put(peer, put);
}

void Fabric::flush(int channel) {
  for (const int peer : remote_) {
    const auto is_sent = [&] { return !network_->is_sending(peer, channel); };
    if (!is_sent()) wait_for(peer, is_sent);
  }
}

void Fabric::fail(Fault fault) {
  if (failed()) return;
  failure_ = fault;
  tell_all(fault);
}

bool Fabric::wait_for(int peer, const Condition& is_done) {
  const Nanos start = clock_now();
  bool has_complained = false;
  while (!failed()) {
    if (network_ != nullptr) network_->poll();
    if (is_done()) break;
    const Nanos waited = clock_now() - start;
    if (waited < spin_) {
      relax();
      continue;
    }
    const Fault fault = diagnose(peer, waited >= timeout_);
    // The peer may have done its part just before it went.
    if (is_done()) break;
    if (fault) {
      fail(fault);
    } else if (!has_complained && waited >= timeout_ / kPatienceParts) {
      has_complained = true;
      tell_all({Fault::kWaiting, peer});
    } else {
      pause(peer, is_done);
    }
  }
  if (has_complained && !failed()) tell_all({});
  return !failed();
}

void Fabric::pause(int peer, const Condition& is_done) {
  if (window(peer) == nullptr) return network_->rest(kMillisecond);
  windows_->doorbell(rank_).sleep_unless(is_done, network_ ? kNetworkInterval : kWatchInterval);
}

Fault Fabric::diagnose(int peer, bool is_overdue) const {
  // First, so that we then see the note of a peer that went because of someone else.
  const bool is_gone =
      window(peer) == nullptr ? network_->is_lost(peer) : windows_->has_ended(peer);
  const auto notes = [this](int other) { return note_from(other); };
  if (const Fault fault = reported_fault(notes, shape_.ranks, peer)) return fault;
  if (is_gone) return {Fault::kDied, peer};
  return is_overdue ? time_out(notes, shape_.ranks, rank_, peer) : Fault{};
}

Fault Fabric::note_from(int peer) const {
  return Fault::unpack(flag_in(window(rank_), shape_.note_flag(peer)).load());
}

void Fabric::tell_all(Fault note) {
  for (int peer = 0; peer < shape_.ranks; ++peer) {
    if (peer != rank_) signal(peer, shape_.note_flag(rank_), note.pack());
  }
}

// Hanging up on a peer that still sends can lose what we sent last. The peers on this host count
// too: MPI_Finalize waits for every rank, so all must agree on whether one is missing.
bool Fabric::see_others_leave() {
  const Nanos deadline = clock_now() + (failed() ? std::min(timeout_, kSecond) : timeout_);
  std::vector<int> ranks(shape_.ranks);
  std::iota(ranks.begin(), ranks.end(), 0);
  const auto has_left = [&](int peer) { return peer == rank_ || is_last_note(note_from(peer)); };
  const auto is_through = [&](int peer) {
    if (window(peer) != nullptr) return has_left(peer) || windows_->has_ended(peer);
    return network_->is_lost(peer) ||
           (has_left(peer) && !network_->is_sending(peer, kSignalChannel));
  };
  for (network_->poll(); !std::ranges::all_of(ranks, is_through); network_->poll()) {
    if (clock_now() > deadline) return false;
    network_->rest(kMillisecond);
  }
  return std::ranges::all_of(ranks, has_left);
}

}  // namespace tokenyard::ep
