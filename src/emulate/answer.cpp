#include "emulate/answer.h"

#include <ctime>

namespace tokenyard::emulate {

Answer::Answer(Engine& engine, http::Reply& reply, Question question, uint64_t id)
    : engine_(engine),
      reply_(reply),
      question_(std::move(question)),
      script_(Script::make(question_, id, std::time(nullptr))),
      unfinished_(question_.orders.size()) {}

// Like vLLM, it sends a stream's head at once, and no event until the first token.
void Answer::begin(Nanos now) {
  if (question_.stream)
    reply_.start(200, "content-type: text/event-stream; charset=utf-8\r\n", std::nullopt);
  for (Engine::Order& order : question_.orders) {
    jobs_.push_back(engine_.submit(
        {order.input_tokens, order.output_tokens, order.priority, std::move(order.prefix)}, *this,
        now));
  }
}

void Answer::on_tokens(int32_t generated) {
  generated_ = generated;
  if (question_.stream) write_events();
}

void Answer::on_finish(const RequestRecord& record) {
  usage_.prompt_tokens += record.input_tokens;
  usage_.cached_tokens += record.cached_tokens;
  if (--unfinished_ > 0) return;
  if (question_.stream) return on_tokens(record.output_tokens);
  reply_.send(200, "application/json", script_->whole(usage_));
}

void Answer::on_gone(bool /*stalled*/) {
  for (const int64_t id : jobs_) engine_.abort(id);
}

void Answer::write_events() {
  for (; written_ < generated_; ++written_) {
    if (reply_.congested()) return;
    event_.clear();
    script_->add_token(written_, event_);
    reply_.write(event_);
  }
  if (unfinished_ > 0) return;
  event_.clear();
  script_->add_ending(usage_, event_);
  reply_.write(event_);
  reply_.finish();
}

}  // namespace tokenyard::emulate
