#include "cost/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace tokenyard {
namespace {

constexpr int kLargestUsualReplica = 64;

std::optional<Error> find_head_fault(int tp, const Block& block) {
  const auto fault = [&](int count, const char* what) {
    return Error(fmt::format("--tp {} does not divide the model's {} {}", tp, count, what),
                 "choose a divisor, and use --pp or --dp to spread further");
  };
  if (const auto& attention = block.attention) {
    if (attention->heads % tp != 0) return fault(attention->heads, "attention heads");
    if (attention->kv_heads % tp != 0 && tp % attention->kv_heads != 0) {
      return fault(attention->kv_heads, "KV heads");
    }
  }
  if (block.recurrence && block.recurrence->heads % tp != 0) {
    return fault(block.recurrence->heads, "recurrent heads");
  }
  return std::nullopt;
}

std::vector<int> choices(std::optional<int> fixed, int largest) {
  if (fixed) return {*fixed};
  std::vector<int> powers;
  for (int size = 1; size <= largest; size *= 2) powers.push_back(size);
  return powers;
}

// Experts are all split (EP 1) or all whole; ranks with their own requests always keep them whole.
std::vector<int> expert_choices(const Model& model, int tp, int dp, const LayoutFilter& fixed) {
  if (fixed.ep) return {*fixed.ep};
  if (model.expert_count() == 0 || tp * dp == 1) return {1};
  const int experts = model.expert_count();
  const int whole = tp * dp <= experts ? tp * dp : std::gcd(tp * dp, experts);
  if (fixed.expert_parallel) return {*fixed.expert_parallel ? whole : 1};
  return dp > 1 ? std::vector{whole} : std::vector{1, whole};
}

}  // namespace

std::string Layout::describe() const {
  if (dwdp > 1) return fmt::format("DWDP {}", dwdp);
  std::string text = fmt::format("TP {}", tp);
  if (pp > 1) text += fmt::format(", PP {}", pp);
  if (dp > 1) text += fmt::format(", DP {}", dp);
  if (ep > 1) text += fmt::format(", EP {}", ep);
  return text;
}

Layout LayoutFilter::simplest(const Model& model) const {
  return {tp.value_or(1), pp.value_or(1), dp.value_or(1),
          expert_choices(model, tp.value_or(1), dp.value_or(1), *this).front(), dwdp.value_or(1)};
}

std::optional<Error> find_fault(const Layout& layout, const Model& model) {
  const int experts = model.expert_count();
  if (experts == 0 && layout.ep > 1) {
    return Error(fmt::format("--ep {} needs experts, and the model is dense", layout.ep),
                 "leave it out");
  }
  if (experts == 0 && layout.dp > 1) {
    return Error(fmt::format("--dp {} shares experts, and the model is dense", layout.dp),
                 "independent copies are --replicas");
  }
  if (layout.dwdp > 1 && layout.dwdp > experts) {
    return Error(
        fmt::format("--dwdp {} shares out experts, and the model has {}", layout.dwdp, experts),
        experts == 0 ? "independent copies are --replicas" : "try a smaller group");
  }
  if (layout.dwdp > 1 && layout.gpus() > layout.dwdp) {
    return Error("--dwdp makes each GPU an engine of its own",
                 "leave out --tp, --pp, --dp and --ep");
  }
  if (layout.stage_gpus() % layout.ep != 0) {
    return Error(fmt::format("--ep {} does not divide the {} GPUs that --tp {} and --dp {} give",
                             layout.ep, layout.stage_gpus(), layout.tp, layout.dp),
                 fmt::format("experts use those same GPUs: try --tp {0} or --dp {0}", layout.ep));
  }
  if (layout.ep > std::max(experts, 1)) {
    return Error(fmt::format("--ep {} is more than the model's {} experts", layout.ep, experts),
                 fmt::format("try --ep {}", experts));
  }
  if (layout.pp > std::ssize(model.layers)) {
    return Error(
        fmt::format("--pp {} is more than the model's {} layers", layout.pp, model.layers.size()),
        "each stage needs a layer");
  }
  for (const Layer& layer : model.layers) {
    for (const Block& block : layer.blocks) {
      if (auto fault = find_head_fault(layout.tp, block)) return fault;
    }
  }
  return std::nullopt;
}

std::vector<Layout> usual_layouts(const Model& model, const Gpu& gpu, const LayoutFilter& fixed) {
  if (fixed.dwdp > 1) {
    const Layout layout = fixed.simplest(model);
    return find_fault(layout, model) ? std::vector<Layout>() : std::vector{layout};
  }
  const int largest = std::max(kLargestUsualReplica, fixed.ep.value_or(1));
  const bool all_fixed = fixed.tp && (fixed.pp || fixed.dp);
  std::vector<Layout> layouts;
  for (const int tp : choices(fixed.tp, std::min(16, 2 * gpu.linked_gpus))) {
    for (const int dp : choices(fixed.dp, model.expert_count() > 0 ? largest : 1)) {
      for (const int pp : choices(fixed.pp, dp > 1 ? 1 : 8)) {
        for (const int ep : expert_choices(model, tp, dp, fixed)) {
          const Layout layout{tp, pp, dp, ep};
          const bool too_large = layout.gpus() > largest && !all_fixed;
          if (!too_large && !find_fault(layout, model)) layouts.push_back(layout);
        }
      }
    }
  }
  std::ranges::stable_sort(layouts, {}, [](const Layout& l) { return std::pair(l.gpus(), -l.tp); });
  return layouts;
}

double share_of(const Matrix& matrix, int tp) {
  if (matrix.split == Split::kReplicated) return 1;
  return 1.0 / (matrix.max_shards > 0 ? std::min(tp, matrix.max_shards) : tp);
}

}  // namespace tokenyard
