#ifdef TY_HAS_HIGHWAY
#include <hwy/targets.h>
#endif

#include <array>
#include <cmath>

#include "moe/cpu/kernels.h"
#include "moe/groups.h"
#include "moe/plugin.h"
#include "moe/suite/layer.h"

namespace tokenyard::moe::suite {
namespace {

using ep::suite::Case;
using ep::suite::expect_failure;
using Variants = std::vector<std::unique_ptr<Experts>>;

// The device's own, and on a CPU one for each instruction set and way to multiply.
Variants variants_for(int type) {
  Variants found;
  if (ep::Device::kind() == TY_EP_CUDA) {
    found.push_back(cuda_back_end().make_experts());
    return found;
  }
  found.push_back(cpu_experts());
  found.push_back(cpu_experts(*plain_kernels(type)));
#ifdef TY_HAS_HIGHWAY
  for (int64_t targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets & -targets);
    for (const Kernels* kernels : kernels_for(type)) {
      if (kernels != plain_kernels(type)) found.push_back(cpu_experts(*kernels));
    }
  }
  hwy::SetSupportedTargetsForTest(0);
#endif
  return found;
}

Form draw_form(Rank& rank, int type, int hidden, int inner) {
  Gate gate{static_cast<Activation>(rank.between(0, 4))};
  if (rank.toss()) gate = {gate.activation, 1.702F, 1.5F, 1};
  return {type, hidden, inner, static_cast<Gating>(rank.between(0, 2)), rank.toss(), gate};
}

// Runs `body` on one rank, since the choice of instruction set is the process's. The variants are
// kept for all its layers, so that each finds its working memory dirty.
template <class F>
void for_each_type(Rank& rank, F&& body) {
  const Random before = rank.random;
  for (const int type : {TY_EP_F32, TY_EP_BF16}) {
    if (rank.rank == 0) body(type, variants_for(type));
  }
  rank.random = before;
}

void check_all(Layer& layer, const Variants& variants, int threads = 1) {
  std::vector<std::byte> checked;
  for (const auto& experts : variants) {
    const std::vector<std::byte> output = layer.run(*experts, threads);
    if (output != checked) layer.check(checked = output);
  }
}

const Case every_form("every_form_at_odd_sizes", [](Rank& rank) {
  for_each_type(rank, [&](int type, const Variants& variants) {
    for (int round = 0; round < rank.rounds(150); ++round) {
      const Form form = draw_form(rank, type, rank.between(1, 90), rank.between(1, 90));
      const int tokens = rank.between(0, rank.toss() ? 4 : 40);
      Layer layer(rank, form, rank.between(0, 4), rank.toss(), tokens, rank.between(0, 3));
      check_all(layer, variants, rank.between(1, 3));
    }
  });
});

const Case many_blocks("matrices_of_several_blocks", [](Rank& rank) {
  for_each_type(rank, [&](int type, const Variants& variants) {
    for (int round = 0; round < rank.rounds(16); ++round) {
      std::array sizes = {round % 4 < 2 ? 1024 : rank.between(513, 1200), rank.between(60, 140)};
      if (round % 2 == 0) std::swap(sizes[0], sizes[1]);
      Layer layer(rank, draw_form(rank, type, sizes[0], sizes[1]), 1, rank.toss(),
                  rank.between(1, 24), 1);
      std::ranges::fill(layer.choices, 0);
      check_all(layer, variants, rank.between(1, 3));
    }
  });
});

const Case long_batches("long_batches_and_crowded_experts", [](Rank& rank) {
  for_each_type(rank, [&](int type, const Variants& variants) {
    Layer lengthy(rank, draw_form(rank, type, 9, 5), 3, true, kMostTokens + 7, 2);
    check_all(lengthy, variants, 2);
    for (const Gating gating : {Gating::kConcatenated, Gating::kInterleaved}) {
      Layer wide(rank, {type, 200, 150, gating}, 1, true, 190, 1);
      std::ranges::fill(wide.choices, 0);
      check_all(wide, variants);
    }
  });
});

const Case same_bits("threads_do_not_change_the_result", [](Rank& rank) {
  for_each_type(rank, [&](int type, const Variants& variants) {
    for (const int tokens : {1, 20, 70}) {
      Layer layer(rank, draw_form(rank, type, 300, 200), 3, true, tokens, 2);
      const std::vector<std::byte> alone = layer.run(*variants[0]);
      for (const int threads : {2, 7})
        expect(layer.run(*variants[0], threads) == alone, threads, " threads");
    }
  });
});

const Case extremes("a_bad_token_spoils_only_itself", [](Rank& rank) {
  for_each_type(rank, [&](int type, const Variants& variants) {
    for (int round = 0; round < rank.rounds(30); ++round) {
      const Form form = draw_form(rank, type, 37, 21);
      Layer layer(rank, form, 2, false, rank.between(3, 40), 2);
      layer.input[0] = NAN;
      for (int i = 0; i < form.hidden; ++i)
        layer.input[form.hidden + i] *= form.gate.limit < 9 ? 1 : 64;
      check_all(layer, variants);
    }
  });
});

const Case unknown_expert("an_unknown_expert_is_refused", [](Rank& rank) {
  for_each_type(rank, [&](int type, const Variants& variants) {
    Layer layer(rank, {type, 8, 8}, 3, false, 2, 2);
    for (const int64_t id : {int64_t{-2}, int64_t{4}, int64_t{1} << 32}) {
      layer.choices[3] = id;
      expect_failure(TY_EP_INVALID, ep::words("chose expert ", id, ", and there are 3"),
                     [&] { layer.run(*variants[0]); });
    }
  });
});

}  // namespace
}  // namespace tokenyard::moe::suite
