// Jobs that wait for a fleet that has been scaled to zero. No router can hold them, as the models
// are not known until a back end is up.

#include "gateway/dispatcher.h"

namespace tokenyard::gateway {

void Dispatcher::set_patient(bool patient) {
  if (std::exchange(patient_, patient) != patient) schedule_pump();
}

bool Dispatcher::should_park(const Job& job) const {
  return patient_ && job.only_at.empty() && job.tried.empty() && !any_usable();
}

void Dispatcher::park(Job& job) {
  if (job.ticket == 0) {
    if (std::ssize(lobby_) >= context_.config().max_held)
      return job.on_refused(Ending::kQueueFull, {429, "queue_full", "the gateway's queue is full"});
    job.ticket = next_ticket_++;
    lobby_[job.ticket] = {&job, context_.now() + context_.config().max_hold_ns};
    lobby_timer_.set(lobby_.begin()->second.deadline_ns);
  }
  job.parked = true;
  ++parked_;
}

void Dispatcher::leave_lobby(Job& job) {
  parked_ -= std::exchange(job.parked, false);
  if (job.ticket != 0) lobby_.erase(std::exchange(job.ticket, 0));
}

void Dispatcher::admit_parked() {
  if (parked_ == 0 || (patient_ && !any_usable())) return;
  for (const auto& entry : std::map(lobby_)) {
    Job& job = *entry.second.job;
    if (!std::exchange(job.parked, false)) continue;
    --parked_;
    submit(job);
  }
}

// A ticket lasts until the job is sent, so that both of its waits together are within the limit.
void Dispatcher::expire_tickets() {
  while (!lobby_.empty() && lobby_.begin()->second.deadline_ns <= context_.now()) {
    lobby_.begin()->second.job->on_refused(
        Ending::kHeldTooLong, {429, "held_too_long", "the fleet is starting, and is not up yet"});
  }
  if (!lobby_.empty()) lobby_timer_.set(lobby_.begin()->second.deadline_ns);
}

int Dispatcher::held() const {
  int count = parked_;
  for (const auto& entry : pools_)
    count += static_cast<int>(entry.second->router.view().requests.count);
  return count;
}

}  // namespace tokenyard::gateway
