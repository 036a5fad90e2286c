#include "sim/reference_engine.h"

#include <algorithm>
#include <utility>

namespace tokenyard::reference {

using Stage = Job::Stage;

int64_t Cache::free_pages() const {
  int64_t pages = 0;
  for (const Free& entry : free_) pages += entry.pages;
  return pages;
}

int64_t Cache::segment_pages(const Job& job, int index) const {
  const int start = index == 0 ? 0 : job.prefix[index - 1].end_token;
  const int64_t blocks = job.prefix[index].end_token / pool_.block_size - start / pool_.block_size;
  return blocks * pool_.full_pages;
}

void Cache::use(uint64_t key) {
  ++users_[key];
  std::erase_if(free_, [&](const Free& entry) { return entry.key == key; });
}

std::optional<int> Cache::admit(Job& job, int64_t pages) {
  int matched = 0;
  int64_t needed = pages;
  for (; matched < std::ssize(job.prefix) && users_.contains(job.prefix[matched].key); ++matched) {
    if (users_[job.prefix[matched].key] > 0) needed -= segment_pages(job, matched);
  }
  if (needed > free_pages()) return std::nullopt;
  for (job.shared_segments = 0; job.shared_segments < matched; ++job.shared_segments) {
    use(job.prefix[job.shared_segments].key);
    job.pages += segment_pages(job, job.shared_segments);
  }
  grow(job, pages);
  return matched == 0 ? 0 : job.prefix[matched - 1].end_token / pool_.block_size * pool_.block_size;
}

void Cache::grow(Job& job, int64_t pages) {
  while (job.pages < pages) {
    TY_CHECK(!free_.empty());
    Free& oldest = free_.front();
    users_.erase(std::exchange(oldest.key, 0));
    const int64_t taken = std::min(oldest.pages, pages - job.pages);
    job.pages += taken;
    oldest.pages -= taken;
    if (oldest.pages == 0) free_.pop_front();
  }
}

void Cache::shrink(Job& job, int64_t pages) {
  if (job.pages > pages) free_.push_back({0, std::exchange(job.pages, pages) - pages});
}

void Cache::publish(Job& job) {
  for (int& i = job.shared_segments; i < std::ssize(job.prefix); ++i) {
    if (job.prefix[i].end_token > job.computed) return;
    if (users_.contains(job.prefix[i].key)) free_.push_back({0, segment_pages(job, i)});
    use(job.prefix[i].key);
  }
}

void Cache::release(Job& job) {
  for (int i = 0; i < job.shared_segments; ++i) job.pages -= segment_pages(job, i);
  free_.push_back({0, std::exchange(job.pages, 0)});
  for (int i = job.shared_segments - 1; i >= 0; --i) {
    if (--users_[job.prefix[i].key] == 0)
      free_.push_back({job.prefix[i].key, segment_pages(job, i)});
  }
}

Engine::Engine(const Deployment& deployment, CostModel& cost, Collector& collector)
    : config_(deployment.engine),
      role_(deployment.role),
      habits_(deployment),
      pool_(plan_memory(deployment).pool),
      cost_(cost),
      collector_(collector),
      ranks_(deployment.layout.dp,
             Rank{Cache(pool_), std::vector(deployment.layout.pp, Pace(config_.speculation))}),
      lanes_(deployment.layout.pp),
      stage_free_ns_(deployment.layout.pp) {}

void Engine::submit(Job& job, int32_t priority, Nanos ready_ns) {
  job.late =
      std::floor((submitted_ + 1) * habits_.scheduled_ahead) > submitted_ * habits_.scheduled_ahead;
  job.place = {config_.priority_scheduling ? priority : 0, submitted_++};
  const auto interval_ns = static_cast<Nanos>(habits_.poll_steps * decode_step_ns_);
  const bool polls = lanes_[0].end_ns != kNever && interval_ns > 0;
  while (polls && poll_ns_ < ready_ns) poll_ns_ += interval_ns;
  job.ready_ns = polls ? poll_ns_ : ready_ns;
  if (!inbox_.empty()) job.ready_ns = std::max(job.ready_ns, inbox_.back()->ready_ns);
  inbox_.push_back(&job);
}

Nanos Engine::next_event_after(Nanos now) const {
  Nanos next = stage_free_ns_[0] > now ? stage_free_ns_[0] : kNever;
  for (const Step& step : lanes_) next = std::min(next, step.end_ns);
  for (const Job* job : inbox_) next = job->ready_ns > now ? std::min(next, job->ready_ns) : next;
  return next;
}

Events Engine::advance(Nanos now) {
  Events events;
  const int lanes = static_cast<int>(lanes_.size());
  for (int lane = 0; lane < lanes; ++lane) {
    if (lanes_[lane].end_ns != now) continue;
    for (size_t r = 0; r < ranks_.size(); ++r)
      finish_step(ranks_[r], lane, lanes_[lane].emitting[r], now, events);
    lanes_[lane] = {};
  }
  for (int i = 0; i < lanes && stage_free_ns_[0] <= now; ++i) {
    const int lane = (next_lane_ + i) % lanes;
    if (lanes_[lane].end_ns == kNever && launch(lane, now, events)) next_lane_ = lane + 1;
  }
  return events;
}

void Engine::read_inbox(Nanos now) {
  const bool busy = metrics().running > 0;
  for (Job* job : inbox_) {
    if (busy && job->ready_ns <= now && std::exchange(job->late, false)) job->ready_ns = now + 1;
  }
  for (; !inbox_.empty() && inbox_.front()->ready_ns <= now; inbox_.pop_front()) {
    const auto load = [](const Rank& rank) {
      return 4 * rank.waiting.size() + rank.running.size();
    };
    std::ranges::min_element(ranks_, {}, load)->waiting.push_back(inbox_.front());
  }
}

void Engine::take_over(Rank& rank, int lane, Nanos now, Events& events) {
  while (!rank.waiting.empty() && std::ssize(rank.running) < config_.max_num_seqs) {
    Job* job = std::ranges::min(rank.waiting, {}, &Job::place);
    const int64_t wanted = pages_wanted(*job, job->record.output_tokens > 1 ? 2 : 1) +
                           pool_.draft_pages + pages_to_decode(rank, lane);
    if (job->generated > 0 || wanted > rank.cache.free_pages()) return;
    rank.cache.grow(*job, pages_wanted(*job, 1));
    std::erase(rank.waiting, job);
    rank.running.push_back(job);
    job->lane = lane;
    emit(rank, *job, 1, now, events);
  }
}

bool Engine::launch(int lane, Nanos now, Events& events) {
  read_inbox(now);
  Step step{now, now, std::vector<std::vector<Job*>>(ranks_.size())};
  std::vector<Batch> batches(ranks_.size(), Batch(config_.speculation));
  for (size_t r = 0; r < ranks_.size(); ++r) {
    Batch& batch = batches[r];
    if (role_ == Role::kDecode) take_over(ranks_[r], lane, now, events);
    if (!config_.mixes_prefill()) add_prefills(ranks_[r], lane, true, now, batch, step.emitting[r]);
    if (batch.tokens() > 0) continue;
    const bool preempted = add_decodes(ranks_[r], lane, batch, step.emitting[r]);
    if (!config_.mixes_prefill() && batch.tokens() > 0) continue;
    add_prefills(ranks_[r], lane, !preempted || batch.tokens() == 0, now, batch, step.emitting[r]);
    if (!preempted || batch.tokens() > 0 || role_ != Role::kDecode) continue;
    take_over(ranks_[r], lane, now, events);
    add_decodes(ranks_[r], lane, batch, step.emitting[r]);
  }
  if (std::ranges::all_of(batches, [](const Batch& batch) { return batch.tokens() == 0; }))
    return false;

  const StepCost cost = cost_.step(batches);
  step.end_ns = cost_.pass_through(cost, now, stage_free_ns_);
  lanes_[lane] = step;
  if (std::ranges::none_of(batches, &Batch::prefills)) decode_step_ns_ = cost.steady_ns;
  ++totals.steps;
  totals.gpu_time.add(cost.parts);
  for (const Batch& batch : batches) {
    totals.prefill_tokens += batch.prefill_tokens;
    totals.decode_tokens += batch.decodes;
  }
  return true;
}

// To give it `tokens` more. One that outgrows the span in a step gives back pages after it.
int64_t Engine::pages_wanted(const Job& job, int tokens) const {
  if (config_.reserves_output() && role_ != Role::kPrefill) {
    return pool_.pages_for(job.record.input_tokens + std::max(job.record.output_tokens, 1) - 1);
  }
  const int written = job.context() + tokens - 1;
  const bool near = job.generated > 0 && job.context() <= pool_.span;
  return near ? pool_.pages_ignoring_span(written) : pool_.pages_for(written);
}

int64_t Engine::pages_to_decode(const Rank& rank, int lane) const {
  int64_t pages = 0;
  for (const Job* job : rank.running) {
    if (job->stage != Stage::kDecoding || job->lane != lane) continue;
    pages += pages_wanted(*job, rank.paces[lane].tokens_in(1)) - job->pages;
  }
  return pages;
}

bool Engine::add_decodes(Rank& rank, int lane, Batch& batch, std::vector<Job*>& emitting) {
  for (bool preempted = false;; preempted = true) {
    std::vector<Job*> candidates;
    for (Job* job : rank.running) {
      const bool decodes = job->stage == Stage::kDecoding && job->lane == lane;
      if (decodes || job->stage == Stage::kPrefilling) candidates.push_back(job);
    }
    if (pages_to_decode(rank, lane) > rank.cache.free_pages()) {
      Job* victim = std::ranges::max(candidates, {}, &Job::place);
      rank.cache.release(*victim);
      ++victim->record.preemptions;
      std::erase(rank.running, victim);
      rank.waiting.push_back(victim);
      continue;
    }
    std::ranges::sort(candidates, {}, [](const Job* job) { return job->place.second; });
    for (Job* job : candidates) {
      if (job->stage != Stage::kDecoding) continue;
      rank.cache.grow(*job, pages_wanted(*job, rank.paces[lane].tokens_in(1)));
      batch.add_decodes(1, job->context(), pool_.span);
      emitting.push_back(job);
    }
    return preempted;
  }
}

void Engine::add_prefills(Rank& rank, int lane, bool may_admit, Nanos now, Batch& batch,
                          std::vector<Job*>& emitting) {
  while (batch.tokens() < config_.max_num_batched_tokens) {
    const auto partial = std::ranges::find(rank.running, Stage::kPrefilling, &Job::stage);
    Job* job = partial != rank.running.end() ? *partial : (may_admit ? admit(rank, now) : nullptr);
    if (!job) return;
    const int tokens =
        std::min(job->context() - job->computed, config_.max_num_batched_tokens - batch.tokens());
    const bool last = job->computed + tokens == job->context();
    batch.add_chunk(job->computed, tokens, last, pool_.span);
    job->computed += tokens;
    rank.cache.publish(*job);
    if (!last) continue;
    job->stage = Stage::kLastChunk;
    job->lane = lane;
    emitting.push_back(job);
  }
}

Job* Engine::admit(Rank& rank, Nanos now) {
  if (rank.waiting.empty() || std::ssize(rank.running) == config_.max_num_seqs) return nullptr;
  Job* job = std::ranges::min(rank.waiting, {}, &Job::place);
  if (role_ == Role::kDecode && job->generated == 0) return nullptr;
  const auto cached = rank.cache.admit(*job, pages_wanted(*job, 1));
  if (!cached) return nullptr;
  std::erase(rank.waiting, job);
  rank.running.push_back(job);
  job->stage = Stage::kPrefilling;
  job->computed = std::min(*cached, job->context() - 1);
  if (job->record.preemptions == 0) {
    job->record.scheduled_ns = now;
    job->record.cached_tokens = job->computed;
  }
  return job;
}

void Engine::finish_step(Rank& rank, int lane, const std::vector<Job*>& emitting, Nanos now,
                         Events& events) {
  const int gain = static_cast<int>(rank.paces[lane].tokens_in(1));
  if (std::ranges::count(emitting, Stage::kDecoding, &Job::stage) > 0) rank.paces[lane].advance(1);
  for (Job* job : emitting) {
    const bool first = job->generated == 0;
    if (first) job->record.prefilled_ns = now;
    if (role_ == Role::kPrefill && job->record.output_tokens > 1) {
      rank.cache.release(*job);
      std::erase(rank.running, job);
      events.prefilled.push_back(job);
      continue;
    }
    if (first) job->first_step_ns = now - lanes_[lane].start_ns;
    emit(rank, *job, job->stage == Stage::kDecoding ? gain : 1, now, events);
  }
}

void Engine::emit(Rank& rank, Job& job, int tokens, Nanos now, Events& events) {
  if (job.generated == 0) {
    job.record.first_token_ns = now;
    events.first_tokens.push_back(&job);
  } else {
    collector_.token_gaps(job.record.class_index).add(now - job.last_token_ns);
    if (job.stage == Stage::kLastChunk) job.record.preempted_ns += now - job.last_token_ns;
  }
  job.last_token_ns = now;
  job.stage = Stage::kDecoding;
  job.generated = std::min(job.generated + tokens, std::max(job.record.output_tokens, 1));
  if (!config_.reserves_output()) rank.cache.shrink(job, pool_.pages_for(job.context() - 1));
  if (job.generated < job.record.output_tokens) return;
  job.record.finish_ns = now;
  habits_.hold_first_token(job.record, job.first_step_ns);
  rank.cache.release(job);
  std::erase(rank.running, &job);
  events.finished.push_back(&job);
}

EngineMetrics Engine::metrics() const {
  EngineMetrics metrics;
  int64_t used = 0;
  for (const Rank& rank : ranks_) {
    metrics.waiting += static_cast<int>(rank.waiting.size());
    metrics.running += static_cast<int>(rank.running.size());
    used += pool_.pages - rank.cache.free_pages();
  }
  metrics.kv_usage = static_cast<double>(used) / (pool_.pages * std::ssize(ranks_));
  return metrics;
}

}  // namespace tokenyard::reference
