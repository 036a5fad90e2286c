// What callers and ranks do wrong. The last rank is always the one at fault.
#include <csignal>
#include <cstdio>
#include <optional>

#include "ep/suite/round.h"

namespace tokenyard::ep::suite {
namespace {

int culprit(const Rank& rank) { return rank.ranks - 1; }
bool is_culprit(const Rank& rank) { return rank.rank == culprit(rank); }

Plan plain_plan(Rank& rank, const Setup& setup, int tokens) {
  Plan plan = random_plan(rank, setup, tokens);
  plan.layout = TY_EP_EXPERT_MAJOR;
  plan.type = plan.received_type = TY_EP_BF16;
  plan.in_heap = false;
  return plan;
}

// Every rank hears of it, nothing is delivered, and the group goes on.
void expect_refusal(Member& member, const Plan& plan, const std::string& text) {
  for (const bool counts_first : {false, true}) {
    Round round(member, plan);
    round.route();
    expect(!counts_first || round.count_rows() == 0, "a refused routing has rows");
    const Failure failure = expect_failure(TY_EP_REFUSED, text, [&] {
      round.dispatch();
      member.synchronize();
    });
    expect(failure.rank() == culprit(member.rank), "the refusal blames rank ", failure.rank());
    round.received().pull();
    expect(round.received().is_untouched_from(0), "a refused dispatch wrote rows");
    Round(member, random_plan(member.rank, member.setup, 1)).run();
  }
}

// Runs rounds until one fails, as some rank may get through the first before it hears.
Failure run_until_failure(Member& member, ty_ep_status status, const std::string& text) {
  return expect_failure(status, text, [&] {
    for (int i = 0; i < 1000; ++i) Round(member, random_plan(member.rank, member.setup)).run();
  });
}

const Case over_capacity("over_capacity", [](Rank& rank) {
  for (const int mode : {TY_EP_LOW_LATENCY, TY_EP_HIGH_THROUGHPUT}) {
    Member member(rank, {.max_rows = 4 * rank.ranks + 50, .mode = mode});
    Plan plan = plain_plan(rank, member.setup, 1);
    plan.batches.back() = random_batch(rank, member.setup, 25);
    expect_refusal(member, plan, "has a batch of 25 tokens, and max_tokens is 24");

    plan = plain_plan(rank, member.setup, 24);
    for (Batch& batch : plan.batches) std::ranges::fill(batch.experts, 15);
    expect_refusal(member, plan, words("would receive ", 24 * 4 * rank.ranks, " rows"));
  }
});

const Case unknown_expert("unknown_expert", [](Rank& rank) {
  Member member(rank, {});
  for (const int64_t expert : {int64_t{16}, int64_t{-2}, int64_t{1} << 32}) {
    Plan plan = plain_plan(rank, member.setup, 3);
    plan.id_bytes = 8;
    plan.batches.back().experts[5] = expert;
    expect_refusal(member, plan, "routed a token to expert");
  }
});

const Case disagreement("disagreement", [](Rank& rank) {
  const auto expect_mismatch = [&](const Setup& other, const char* setting) {
    expect_failure(TY_EP_MISMATCH, words("ranks disagree on ", setting),
                   [&] { Member(rank, is_culprit(rank) ? other : Setup{}); });
  };
  if (rank.ranks > 1) {
    expect_mismatch({.experts = 17}, "experts");
    expect_mismatch({.hidden = 320}, "hidden");
    expect_mismatch({.max_tokens = 8}, "max_tokens");
    Setup moved{.placement = std::vector<std::vector<int>>(rank.ranks)};
    for (int expert = 0; expert < moved.experts; ++expert) moved.placement[0].push_back(expert);
    expect_mismatch(moved, "the checksum of the placement");
  }
  expect_failure(TY_EP_INVALID, "top_k is 33",
                 [&] { Member(rank, {.top_k = is_culprit(rank) ? 33 : 4}); });
  Member member(rank, {});
  Round(member, random_plan(rank, member.setup)).run();
});

const Case other_call("other_call", [](Rank& rank) {
  const std::pair<const char*, void (*)(Plan&)> changes[] = {
      {"another layout", [](Plan& plan) { plan.layout = TY_EP_RANK_MAJOR; }},
      {"another call", [](Plan& plan) { plan.type = plan.received_type = TY_EP_F16; }},
      {"another call",
       [](Plan& plan) { plan.columns = plan.columns == 1 ? 2 : plan.columns - 1; }}};
  for (const auto& [text, change] : changes) {
    if (rank.ranks == 1) return;
    Member member(rank, {});
    Plan plan = plain_plan(rank, member.setup, 24);
    if (is_culprit(rank)) change(plan);
    Round round(member, plan);
    expect_failure(TY_EP_MISMATCH, text, [&] { round.run(); });
  }
});

const Case short_array("short_array", [](Rank& rank) {
  Member member(rank, {});
  Round round(member, plain_plan(rank, member.setup, 24));
  if (is_culprit(rank)) round.received().view.rows = 1;
  const std::string text = words("rank ", culprit(rank), " gave an array with fewer");
  expect_failure(TY_EP_MISMATCH, text, [&] { round.run(); });
  round.received().pull();
  expect(!is_culprit(rank) || round.received().is_untouched_from(0), "the array was overrun");
});

// None of these is seen by the other ranks, or harms the group.
const Case misuse("misuse", [](Rank& rank) {
  Member member(rank, {});
  Round round(member, plain_plan(rank, member.setup, 5));
  Round other(member, plain_plan(rank, member.setup, 5), 1);
  const auto refused = [](const char* text, const std::function<void()>& call) {
    expect_failure(TY_EP_INVALID, text, call);
  };
  refused("has no routing", [&] { round.dispatch(); });
  refused("`routing` is null", [&] { check(ty_ep_route(member.handle(0), nullptr, nullptr)); });
  const ty_ep_routing unsized{};
  refused("the size of `routing`",
          [&] { check(ty_ep_route(member.handle(0), &unsized, nullptr)); });
  round.route();
  other.route();
  refused("nothing to complete", [&] { round.complete_dispatch(); });

  ty_ep_rows& view = round.received().view;
  const ty_ep_rows sound = view;
  view.type = TY_EP_F32;
  refused("cannot turn bf16 into f32", [&] { round.dispatch(); });
  view = sound, view.data = nullptr;
  refused("has rows but no data", [&] { round.dispatch(); });
  view = sound, view.stride = -1;
  refused("the stride", [&] { round.dispatch(); });
  view = sound;

  round.send_tokens();
  refused("under way", [&] { round.route(); });
  other.dispatch();
  refused("the exchange before the last", [&] { other.send_tokens(); });
  round.complete_dispatch();
  round.check_received();
  other.check_received();
});

const Case departure("departure", [](Rank& rank) {
  Member member(rank, {});
  Round(member, random_plan(rank, member.setup)).run();
  const Random before = rank.random;
  if (!is_culprit(rank)) {
    run_until_failure(member, TY_EP_PEER_LOST,
                      words("rank ", culprit(rank), " has left the group"));
  }
  rank.random = before;
});

// It stops in the middle of a round, for which some may be waiting only through others.
const Case silence("silence", [](Rank& rank) {
  constexpr int kTimeoutMs = 1500;
  if (rank.ranks == 1) return;
  Member member(rank, {.mode = TY_EP_HIGH_THROUGHPUT, .timeout_ms = kTimeoutMs});
  Round round(member, plain_plan(rank, member.setup, 24));
  round.route();
  round.dispatch();
  round.check_received();
  // Halfway through the second for which the others, having given it up, wait to see it leave.
  if (is_culprit(rank)) return sleep_for_micros(int64_t{kTimeoutMs + 500} * 1000);
  const std::string text = words("rank ", culprit(rank), " did not answer within ", kTimeoutMs);
  expect_failure(TY_EP_PEER_LOST, text, [&] { round.combine(), round.check_result(); });
  expect_failure(TY_EP_PEER_LOST, text, [&] { round.route(); });
});

// For ranks that are processes. The others print whom they blame, and why.
const Case death(
    "death",
    [](Rank& rank) {
      Member member(rank, {.timeout_ms = 3000});
      Round round(member, plain_plan(rank, member.setup, 24));
      round.route();
      round.dispatch();
      round.check_received();
      if (is_culprit(rank)) std::raise(SIGKILL);
      const Failure failure = expect_failure(TY_EP_PEER_LOST, words("rank ", culprit(rank)),
                                             [&] { round.combine(), round.check_result(); });
      std::printf("blames %d: %s\n", failure.rank(), failure.what());
      std::fflush(stdout);
    },
    true);

}  // namespace
}  // namespace tokenyard::ep::suite
