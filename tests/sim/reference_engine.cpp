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
      pool_(plan_memory(deployment).pool),
      cost_(cost),
      collector_(collector),
      ranks_(deployment.layout.dp, Rank{Cache(pool_)}),
      lanes_(deployment.layout.pp),
      stage_free_ns_(deployment.layout.pp) {}

void Engine::submit(Job& job, int32_t priority, Nanos now) {
  job.place = {config_.priority_scheduling ? priority : 0, submitted_++};
  job.ready_ns = now + cost_.ingress_ns(job.record.input_tokens);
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
  for (Step& step : lanes_) {
    if (step.end_ns != now) continue;
    for (size_t r = 0; r < ranks_.size(); ++r) {
      for (Job* job : step.emitting[r]) emit(ranks_[r], *job, now, events);
    }
    step = {};
  }
  const int lanes = static_cast<int>(lanes_.size());
  for (int i = 0; i < lanes && stage_free_ns_[0] <= now; ++i) {
    const int lane = (next_lane_ + i) % lanes;
    if (lanes_[lane].end_ns == kNever && launch(lane, now)) next_lane_ = lane + 1;
  }
  return events;
}

bool Engine::launch(int lane, Nanos now) {
  for (; !inbox_.empty() && inbox_.front()->ready_ns <= now; inbox_.pop_front()) {
    const auto load = [](const Rank& rank) {
      return 4 * rank.waiting.size() + rank.running.size();
    };
    std::ranges::min_element(ranks_, {}, load)->waiting.push_back(inbox_.front());
  }
  Step step{now, std::vector<std::vector<Job*>>(ranks_.size())};
  std::vector<Batch> batches(ranks_.size());
  for (size_t r = 0; r < ranks_.size(); ++r) {
    Batch& batch = batches[r];
    if (!config_.mixes_prefill()) add_prefills(ranks_[r], lane, true, now, batch, step.emitting[r]);
    if (batch.tokens() > 0) continue;
    const bool preempted = add_decodes(ranks_[r], lane, batch, step.emitting[r]);
    if (!config_.mixes_prefill() && batch.tokens() > 0) continue;
    add_prefills(ranks_[r], lane, !preempted || batch.tokens() == 0, now, batch, step.emitting[r]);
  }
  if (std::ranges::all_of(batches, [](const Batch& batch) { return batch.tokens() == 0; }))
    return false;

  const StepCost cost = cost_.step(batches);
  step.end_ns = cost_.pass_through(cost, now, stage_free_ns_);
  lanes_[lane] = step;
  ++totals.steps;
  totals.gpu_time.add(cost.parts);
  for (const Batch& batch : batches) {
    totals.prefill_tokens += batch.prefill_tokens;
    totals.decode_tokens += batch.decodes;
  }
  return true;
}

int64_t Engine::pages_wanted(const Job& job) const {
  const int last = job.record.input_tokens + std::max(job.record.output_tokens, 1) - 1;
  return pool_.pages_for(config_.reserves_output() ? last : job.context());
}

bool Engine::add_decodes(Rank& rank, int lane, Batch& batch, std::vector<Job*>& emitting) {
  for (bool preempted = false;; preempted = true) {
    std::vector<Job*> candidates;
    int64_t needed = 0;
    for (Job* job : rank.running) {
      const bool decodes = job->stage == Stage::kDecoding && job->lane == lane;
      if (decodes || job->stage == Stage::kPrefilling) candidates.push_back(job);
      if (decodes) needed += pages_wanted(*job) - job->pages;
    }
    if (needed > rank.cache.free_pages()) {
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
      rank.cache.grow(*job, pages_wanted(*job));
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
  const auto cached = rank.cache.admit(*job, pages_wanted(*job));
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

void Engine::emit(Rank& rank, Job& job, Nanos now, Events& events) {
  if (job.generated++ == 0) {
    job.record.first_token_ns = now;
    events.first_tokens.push_back(&job);
  } else {
    collector_.token_gaps(job.record.class_index).add(now - job.last_token_ns);
    if (job.stage == Stage::kLastChunk) job.record.preempted_ns += now - job.last_token_ns;
  }
  job.last_token_ns = now;
  job.stage = Stage::kDecoding;
  if (job.generated < job.record.output_tokens) return;
  job.record.finish_ns = now;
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
