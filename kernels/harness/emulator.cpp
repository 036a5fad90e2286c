// One warp runs as far as it can before the next begins, in an order that keeps changing, and so do
// the lanes of a warp. Code that lacks a barrier therefore reads what is not yet, or no more,
// there.
#include "emulator.h"

#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "call.h"

namespace emulator {
namespace {

constexpr size_t kStackBytes = 1 << 20;
constexpr size_t kMostThreads = 1024;

struct Copy {
  void* to;
  const void* from;
  size_t bytes;
};

struct Fiber {
  enum class State { kReady, kAtMeeting, kAtBarrier, kEnded };

  ucontext_t context;
  State state = State::kReady;
  Index index;
  int lane;
  bool vote;
  unsigned mask;
  Lanes::Slot brought;
  std::shared_ptr<const Lanes> met;
  std::deque<std::vector<Copy>> groups{1};  // The last is not committed.
};
using enum Fiber::State;

struct {
  ucontext_t scheduler;
  Fiber* fiber;
  const std::function<void()>* kernel;
  void* shared;
  std::pair<int, int> votes;
  std::minstd_rand chance{std::random_device()()};
} now;

void wait_as(Fiber::State state) {
  now.fiber->state = state;
  swapcontext(&now.fiber->context, &now.scheduler);
}

void run_thread() {
  (*now.kernel)();
  await_copies(0);
  now.fiber->state = kEnded;
}

void start(Fiber& fiber, size_t number) {
  static std::array<void*, kMostThreads> stacks;
  if (stacks[number] == nullptr) stacks[number] = std::malloc(kStackBytes);
  getcontext(&fiber.context);
  fiber.context.uc_stack = {.ss_sp = stacks[number], .ss_size = kStackBytes};
  fiber.context.uc_link = &now.scheduler;
  makecontext(&fiber.context, run_thread, 0);
  fiber.context.uc_stack = {};  // Or AddressSanitizer forgets the stack's arrays at each switch.
  const auto [x, y, z] = block_size;
  const auto flat = static_cast<unsigned>(number);
  fiber.index = {flat % x, flat / x % y, flat / x / y};
  fiber.lane = static_cast<int>(number % kWarp);
}

std::vector<size_t> shuffled(size_t count) {
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), now.chance);
  return order;
}

// Returns whether one was held.
bool hold_meetings(std::span<Fiber> warp) {
  bool is_held = false;
  for (const Fiber& first : warp) {
    if (first.state != kAtMeeting) continue;
    const auto is_due = [mask = first.mask](const Fiber& each) {
      return (mask >> each.lane & 1) != 0 && each.state != kEnded;
    };
    const auto is_missing = [&](const Fiber& each) {
      return is_due(each) && (each.state != kAtMeeting || each.mask != first.mask);
    };
    if (std::any_of(warp.begin(), warp.end(), is_missing)) continue;
    const auto lanes = std::make_shared<Lanes>();
    std::memset(lanes->slots.data(), 0xff, sizeof lanes->slots);
    for (Fiber& each : warp) {
      if (!is_due(each)) continue;
      lanes->slots[each.lane] = each.brought;
      lanes->present |= 1U << each.lane;
      each.met = lanes;
      each.state = kReady;
    }
    is_held = true;
  }
  return is_held;
}

void run_warp(std::span<Fiber> warp) {
  do {
    for (const size_t lane : shuffled(warp.size())) {
      if (warp[lane].state != kReady) continue;
      now.fiber = &warp[lane];
      thread_index = now.fiber->index;
      swapcontext(&now.scheduler, &now.fiber->context);
    }
  } while (hold_meetings(warp));
}

void run_block(size_t threads, size_t shared_bytes) {
  if (posix_memalign(&now.shared, 1024, shared_bytes) != 0) fail("there is no shared memory");
  std::memset(now.shared, 0xff, shared_bytes);
  std::vector<Fiber> fibers(threads);
  for (size_t i = 0; i < threads; ++i) start(fibers[i], i);
  do {
    for (const size_t warp : shuffled((threads + kWarp - 1) / kWarp)) {
      const auto rest = std::span(fibers).subspan(warp * kWarp);
      run_warp(rest.first(std::min<size_t>(kWarp, rest.size())));
    }
    now.votes = {};
    for (Fiber& each : fibers) {
      if (each.state == kAtMeeting) fail("not all lanes of a mask reached a warp's instruction");
      if (each.state != kAtBarrier) continue;
      ++(each.vote ? now.votes.first : now.votes.second);
      each.state = kReady;
    }
  } while (now.votes.first + now.votes.second > 0);
  std::free(now.shared);
}

}  // namespace

int lane() { return now.fiber->lane; }
void* dynamic_shared() { return now.shared; }

void fail(const char* reason) {
  std::puts(reason);
  std::_Exit(1);
}

void not_emulated(const char* what) {
  std::puts(what);
  std::_Exit(harness::kNotEmulated);
}

void run_grid(Index grid, Index block, size_t shared_bytes, const std::function<void()>& kernel) {
  const size_t threads = size_t{block.x} * block.y * block.z;
  const size_t blocks = size_t{grid.x} * grid.y * grid.z;
  if (threads == 0 || threads > kMostThreads || blocks == 0 || std::max(grid.y, grid.z) > 65535)
    fail("a launch has no threads, over 1024 in a block, or a grid over 65535 high or deep");
  grid_size = grid;
  block_size = block;
  now.kernel = &kernel;
  for (const size_t number : shuffled(blocks)) {
    const auto flat = static_cast<unsigned>(number);
    block_index = {flat % grid.x, flat / grid.x % grid.y, flat / grid.x / grid.y};
    run_block(threads, shared_bytes);
  }
}

std::pair<int, int> barrier(bool vote) {
  now.fiber->vote = vote;
  wait_as(kAtBarrier);
  return now.votes;
}

std::shared_ptr<const Lanes> meet(unsigned mask, const void* value, size_t bytes) {
  if ((mask >> lane() & 1) == 0) fail("a lane is not in the mask that it gave");
  now.fiber->mask = mask;
  std::memcpy(now.fiber->brought.data(), value, bytes);
  wait_as(kAtMeeting);
  return std::move(now.fiber->met);
}

void copy_later(void* to, const void* from, size_t bytes) {
  if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % bytes != 0)
    fail("an asynchronous copy is not aligned to its size");
  std::memset(to, 0xff, bytes);
  now.fiber->groups.back().push_back({to, from, bytes});
}

void commit_copies() { now.fiber->groups.emplace_back(); }

void await_copies(int groups_left) {
  auto& groups = now.fiber->groups;
  if (groups_left == 0) commit_copies();  // CuTe then waits for all, committed or not.
  for (; std::ssize(groups) > groups_left + 1; groups.pop_front()) {
    for (const auto [to, from, bytes] : groups.front())
      from != nullptr ? std::memcpy(to, from, bytes) : std::memset(to, 0, bytes);
  }
}

}  // namespace emulator
