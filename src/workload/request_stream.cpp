#include <algorithm>

#include "base/interrupt.h"
#include "workload/workload.h"

namespace tokenyard {
namespace {

constexpr int64_t kSampleSize = 512;

const Workload& checked(const Workload& workload) {
  workload.check();
  return workload;
}

// Each kind of draw has its own generator, so that a change to one leaves the others as they were.
Random random_for(std::string_view purpose, const Workload& workload) {
  return Random(mix(workload.seed, hash_text(purpose)));
}

const Lengths& either(const std::optional<Lengths>& own, const Lengths& shared) {
  return own ? *own : shared;
}

// The same for every seed, so that the seed cannot decide whether a workload is refused.
std::vector<int32_t> sample_input_lengths(const Workload& workload) {
  std::vector<int32_t> sample(kSampleSize);
  Random random(0);
  ClassPicker classes(workload, Random(1));
  for (int32_t& length : sample) {
    if (workload.trace) {
      const std::vector<Request>& requests = workload.trace->requests;
      const int64_t used = std::min<int64_t>(workload.num_requests, std::ssize(requests));
      length = requests[random.between(0, used - 1)].input_tokens;
    } else {
      const RequestClass& picked = workload.classes[classes.next(0)];
      length = either(picked.input_lengths, workload.input_lengths).draw(random);
    }
  }
  return sample;
}

}  // namespace

RequestStream::RequestStream(const Workload& workload)
    : workload_(checked(workload)),
      remaining_(workload.trace && workload.trace->requests.empty() ? 0 : workload.num_requests),
      arrivals_(workload, random_for("gaps", workload)),
      classes_(workload, random_for("classes", workload)),
      input_random_(random_for("inputs", workload)),
      output_random_(random_for("outputs", workload)) {
  if (remaining_ == 0) return;
  if (workload.trace) replay_.emplace(*workload.trace, remaining_);
  if (workload.prefix_hit_rate > 0) {
    prefixes_.emplace(workload.prefix_hit_rate, workload.prefix_groups,
                      sample_input_lengths(workload), random_for("prefixes", workload));
  }
}

std::optional<Request> RequestStream::next() {
  if (remaining_ == 0) return std::nullopt;
  if (--remaining_ % 4096 == 4095) check_interrupt();
  Request request = replay_ ? replay_request() : draw_request();
  request.arrival_ns = arrivals_.next(request.arrival_ns);
  if (request.arrival_ns == kNever) return std::nullopt;
  if (prefixes_) prefixes_->assign(request);
  return request;
}

MeanLengths mean_lengths(Workload workload) {
  constexpr int64_t kDrawn = 50'000;
  workload.num_requests = workload.trace ? std::ssize(workload.trace->requests) : kDrawn;
  workload.request_rate = 1;
  workload.load = nullptr;
  workload.time_scale = 1;
  workload.seed = 0;
  MeanLengths mean;
  RequestStream stream(workload);
  while (const std::optional<Request> request = stream.next()) {
    mean.input += ratio(request->input_tokens, workload.num_requests);
    mean.output += ratio(request->output_tokens, workload.num_requests);
  }
  return mean;
}

Request RequestStream::draw_request() {
  const int32_t class_index = classes_.next(0);
  const RequestClass& picked = workload_.classes[class_index];
  return {
      .input_tokens = either(picked.input_lengths, workload_.input_lengths).draw(input_random_),
      .output_tokens = either(picked.output_lengths, workload_.output_lengths).draw(output_random_),
      .class_index = class_index};
}

Request RequestStream::replay_request() {
  Request request = replay_->next();
  request.class_index = classes_.next(request.class_index);
  return request;
}

}  // namespace tokenyard
