#include <algorithm>

#include "sim/simulation.h"

namespace tokenyard {

void Simulation::schedule_provisioner() {
  agenda_.set(engines_ + fleet_.routers + 1, provisioner_->next_wake_ns());
}

void Simulation::wake_provisioner() {
  provisioner_->wake(now_);
  schedule_provisioner();
  for (int router = 0; router < fleet_.routers; ++router) drain(router);
}

void Simulation::create(int slot) {
  newest_.state = TY_STARTING;
  replicas_.resize(std::max<size_t>(replicas_.size(), size_t{1} * (slot + 1) * group_));
  replica_requests_.resize(replicas_.size());
  for (int engine = slot * group_; engine < (slot + 1) * group_; ++engine) {
    replicas_[engine] = std::make_unique<Replica>(contexts_.front(), engine);
    ++newest_.id;
    for (Router& router : routers_) TY_CHECK(router.add_replica(newest_, now_) == engine);
  }
}

void Simulation::set_state(int slot, uint32_t state) {
  for (int engine = slot * group_; engine < (slot + 1) * group_; ++engine) {
    for (Router& router : routers_) router.set_state(engine, state, now_);
    if (state != TY_STOPPED) continue;
    replicas_[engine].reset();
    agenda_.set(engine, kNever);
  }
}

void Simulation::crash(int slot) {
  for (int engine = slot * group_; engine < (slot + 1) * group_; ++engine) {
    replicas_[engine] = std::make_unique<Replica>(contexts_.front(), engine);
    agenda_.set(engine, kNever);
    for (Router& router : routers_) router.forget_prefixes(engine);
  }
  std::vector<int64_t> lost;
  for (const auto& [id, sequence] : live_) {
    if (sequence.record.replica >= 0 && sequence.record.replica / group_ == slot)
      lost.push_back(id);
  }
  std::ranges::sort(lost);
  for (const int64_t id : lost) lose(live_.at(id));
}

// As in the gateway, a request is sent again only if none of its answer has gone out.
void Simulation::lose(Sequence& sequence) {
  RequestRecord& record = sequence.record;
  Router& router = routers_[record.router];
  if (sequence.generated == 0) router.on_first_token(record.replica, sequence.expected_prefill);
  router.on_leave(record.replica, record.input_tokens);
  if (sequence.generated > 0) {
    router.on_failure(record.class_index);
    return fail(sequence, Outcome::kReplicaFailed);
  }
  record.replica = -1;
  sequence = {.record = record, .request = sequence.request, .prefix = sequence.prefix};
  hold(sequence, first_role_);
}

int Simulation::in_flight(int slot) const {
  uint32_t count = 0;
  for (int engine = slot * group_; engine < (slot + 1) * group_; ++engine) {
    for (const Router& router : routers_) count += ty_replica_at(&router.view(), engine)->in_flight;
  }
  return static_cast<int>(count);
}

int Simulation::waiting(int slot) const {
  int count = 0;
  for (int engine = slot * group_; engine < (slot + 1) * group_; ++engine)
    count += replicas_[engine]->metrics(now_).waiting;
  return count;
}

}  // namespace tokenyard
