#include "emulate/engine.h"

#include <algorithm>

namespace tokenyard::emulate {
namespace {

constexpr double kRememberedSteps = 64;

}  // namespace

Engine::Engine(const Deployment& deployment)
    : shared_(Workload(), hooks_),
      context_(deployment, shared_),
      replica_(context_, 0, Replica::Gait::kStepwise),
      totals_(deployment.layout.dp),
      token_gap_ns_(describe_replicas({deployment}).front().decode_step_ns) {}

Outcome Engine::screen(const Order& order) const {
  return tokenyard::screen(
      {.input_tokens = order.input_tokens, .output_tokens = order.output_tokens}, config(), pool());
}

int64_t Engine::submit(Order order, Client& client, Nanos now) {
  advance(now);
  const int64_t id = next_id_++;
  Job& job = jobs_[id];
  job.client = &client;
  if (config().prefix_caching) job.prefix = std::move(order.prefix);
  Sequence& sequence = job.sequence;
  sequence.record = {.id = id,
                     .input_tokens = order.input_tokens,
                     .output_tokens = order.output_tokens,
                     .arrival_ns = now,
                     .dispatched_ns = now};
  sequence.prefix = job.prefix;
  if (config().priority_scheduling) sequence.priority = order.priority;
  replica_.submit(sequence, now, now + context_.cost.ingress_ns(order.input_tokens));
  return id;
}

void Engine::abort(int64_t id) {
  const auto found = jobs_.find(id);
  if (found == jobs_.end() || !std::exchange(found->second.client, nullptr)) return;
  if (!drop(id)) aborting_.push_back(id);
}

bool Engine::drop(int64_t id) {
  const auto found = jobs_.find(id);
  if (found == jobs_.end()) return true;  // The step that it waited for was its last.
  Sequence& sequence = found->second.sequence;
  if (!replica_.abort(sequence)) return false;
  ++totals_[std::max(sequence.rank, 0)].aborted;
  jobs_.erase(found);
  return true;
}

Nanos Engine::next_wake_ns() const {
  return std::min(replica_.next_wake_ns(), held_.empty() ? kNever : held_.begin()->first);
}

// Each event happens at its own time, however late this call is, so that delays do not add up.
void Engine::advance(Nanos now) {
  while (next_wake_ns() <= now) {
    now_ = std::max(now_, next_wake_ns());
    if (replica_.next_wake_ns() <= now_) wake_replica();
    release_held();
  }
}

void Engine::wake_replica() {
  replica_.end_steps(now_);
  for (const Sequence* sequence : shared_.first_tokens)
    hold_first_token(jobs_.at(sequence->record.id));
  pass_on_tokens();
  for (const Sequence* sequence : shared_.finished) finish(jobs_.at(sequence->record.id));
  shared_.first_tokens.clear();
  shared_.finished.clear();
  std::erase_if(aborting_, [&](int64_t id) { return drop(id); });
  replica_.start_step(now_);
}

// The simulator delays a first token by a share of the gaps that follow it. Those are yet to come,
// so recent ones stand in for them.
void Engine::hold_first_token(Job& job) {
  RequestRecord likely = job.sequence.record;
  Totals& totals = totals_[job.sequence.rank];
  totals.prompt_tokens += likely.input_tokens;
  totals.cached_tokens += likely.cached_tokens;
  if (!likely.has_tpot()) return;
  likely.finish_ns = now_ + std::llround(token_gap_ns_ * (likely.output_tokens - 1));
  context_.habits.hold_first_token(likely, job.sequence.first_step_ns);
  job.held = true;
  held_.emplace(likely.first_token_ns, likely.id);
}

void Engine::release_held() {
  for (; !held_.empty() && held_.begin()->first <= now_; held_.erase(held_.begin())) {
    const auto found = jobs_.find(held_.begin()->second);
    if (found == jobs_.end()) continue;
    Job& job = found->second;
    job.held = false;
    if (job.client) job.client->on_tokens(job.generated);
  }
}

void Engine::pass_on_tokens() {
  double gaps_ns = 0;
  int64_t gaps = 0;
  const auto pass_on = [&](const Sequence& sequence, int32_t generated) {
    Job& job = jobs_.at(sequence.record.id);
    if (generated == job.generated) return;
    if (job.generated > 0) {
      gaps_ns += now_ - job.token_ns;
      gaps += generated - job.generated;
    }
    count_tokens(job, generated);
    if (job.client && !job.held) job.client->on_tokens(generated);
  };
  for (const Scheduler& rank : ranks()) {
    for (int lane = 0; lane < context_.layout.pp; ++lane) rank.group(lane).for_each(pass_on);
  }
  if (gaps > 0) token_gap_ns_ += (gaps_ns / gaps - token_gap_ns_) / kRememberedSteps;
}

void Engine::count_tokens(Job& job, int32_t generated) {
  totals_[job.sequence.rank].generated_tokens += generated - job.generated;
  job.generated = generated;
  job.token_ns = now_;
}

void Engine::finish(Job& job) {
  const RequestRecord record = job.sequence.record;
  count_tokens(job, record.output_tokens);
  Totals& totals = totals_[job.sequence.rank];
  ++(job.client ? totals.finished : totals.aborted);
  if (job.client) job.client->on_finish(record);
  jobs_.erase(record.id);
}

}  // namespace tokenyard::emulate
