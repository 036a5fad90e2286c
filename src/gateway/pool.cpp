#include "gateway/pool.h"

#include <algorithm>
#include <cmath>

namespace tokenyard::gateway {
namespace {

constexpr double kPriorTokens = 1000;
constexpr double kLengthMemory = 0.995;
constexpr double kLargestCorrection = 4;

RouterConfig router_config(const Config& config, const Lineup& lineup) {
  return {lineup.main, config.max_held, config.max_hold_ns, config.starvation_ns, true};
}

}  // namespace

Pool::Pool(Context& context, std::string base_model, const Lineup& lineup,
           std::function<void()> wake)
    : model(std::move(base_model)),
      router(router_config(context.config(), lineup),
             {context.config().router_index, context.config().router_count, context.config().seed},
             {}, context.classes()),
      timer(context.loop, std::move(wake)),
      estimated_tokens(kPriorTokens),
      counted_tokens(kPriorTokens) {
  router.set_lineup(lineup, context.now());
}

ty_replica describe(const Backend& backend) {
  const wire::EngineReport report = backend.report().value_or(wire::EngineReport());
  return {.state = TY_STARTING,
          .id = backend.id,
          .role = TY_ROLE_BOTH,
          .speed = backend.spec().speed,
          .prefill_tokens_per_s = backend.spec().prefill_tokens_per_s,
          .decode_step_ns = backend.spec().decode_step_ns,
          .kv_tokens = report.kv_tokens,
          .kv_block_tokens = report.kv_block_tokens,
          .max_running = backend.spec().max_running};
}

void Pool::join(Backend& backend, Nanos now) {
  backend.replica = router.add_replica(describe(backend), now);
  replicas.resize(router.view().replicas.count);
  replicas[backend.replica] = &backend;
}

void Pool::leave(Backend& backend, Nanos now) {
  router.set_state(backend.replica, TY_STOPPED, now);
  replicas[std::exchange(backend.replica, -1)] = nullptr;
  index_names();
}

void Pool::index_names() {
  names.clear();
  for (const Backend* backend : replicas) {
    if (!backend) continue;
    for (const wire::ListedModel& listed : backend->models()) {
      Name& name = names[listed.id];
      name.adapter = listed.adapter;
      if (name.replicas.empty() || name.replicas.back() != backend->replica)
        name.replicas.push_back(backend->replica);
    }
  }
}

std::vector<int> Pool::candidates(const Job& job) const {
  const auto name = names.find(job.model);
  if (name != names.end() && job.only_at.empty()) return name->second.replicas;
  std::vector<int> all;
  for (const Backend* backend : replicas) {
    if (backend && (job.only_at.empty() || job.only_at == backend->name))
      all.push_back(backend->replica);
  }
  return all;
}

int Pool::count_usable() const {
  return static_cast<int>(
      std::ranges::count_if(replicas, [](auto* b) { return b && b->usable(); }));
}

void Pool::learn_length(int32_t estimated, int32_t counted) {
  estimated_tokens = estimated_tokens * kLengthMemory + estimated;
  counted_tokens = counted_tokens * kLengthMemory + counted;
}

double Pool::length_correction() const {
  return std::clamp(counted_tokens / std::max(estimated_tokens, 1.0), 1 / kLargestCorrection,
                    kLargestCorrection);
}

void Pool::rescale(Job& job) const {
  const double scale = length_correction();
  const auto correct = [&](int32_t& tokens) {
    tokens = static_cast<int32_t>(std::min<double>(std::round(tokens * scale), kMaxRequestTokens));
  };
  correct(job.request.input_tokens);
  for (PrefixSegment& segment : job.prefix) correct(segment.end_token);
}

}  // namespace tokenyard::gateway
