#include "gateway/exchange.h"

#include <algorithm>

#include "gateway/headers.h"

namespace tokenyard::gateway {
namespace {

// An answer that is not streamed does not show when its prompt was done.
constexpr Nanos kPrefillNsPerToken = 100 * kMicrosecond;
constexpr Nanos kShortestPrefillNs = 50 * kMillisecond;

// For so long, silence is no sign of a stall.
constexpr Nanos kSlowPrefillNsPerToken = kMillisecond;

}  // namespace

Exchange::Exchange(Services& services, http::Reply& reply, Order order)
    : services_(services),
      context_(services.context),
      reply_(reply),
      order_(std::move(order)),
      arrival_ns_(context_.now()),
      queued_ns_(arrival_ns_),
      call_(services.mediator, *this),
      timer_(context_.loop, [this] { on_timer(); }) {
  request.class_index = order_.class_index;
  request.tenant = order_.tenant.empty() ? 0 : hash_text(order_.tenant);
  only_at = std::move(order_.only_at);
  bypass = order_.facts ? order_.api == wire::Api::kCountTokens : !only_at.empty();
  if (order_.facts) {
    wire::RequestFacts& facts = *order_.facts;
    request.input_tokens = facts.prompt_tokens;
    request.session = facts.session;
    prefix = std::move(facts.prefix);
    model = std::move(facts.model);
    max_output_tokens =
        std::clamp<int64_t>(facts.max_output_tokens.value_or(0), 0, kMaxRequestTokens);
  }
  if (const auto name = reply.head().find("x-session-id"); !name.empty())
    request.session = hash_text(name);
}

void Exchange::begin() {
  if (order_.facts && !bypass) {
    ++context_.stats.offered;
    context_.stats.offered_tokens += request.input_tokens;
  }
  services_.dispatcher.submit(*this);
}

void Exchange::on_dispatch() {
  const Config& config = context_.config();
  dispatched_ns_ = heard_ns_ = context_.now();
  queue_ns_ += dispatched_ns_ - queued_ns_;
  policy_ = services_.roster.label(dispatch.by_canary);
  status_ = 0;
  streaming_ = order_.facts && order_.facts->stream;
  events_ = {};
  link_.reset();

  std::string_view body = reply_.body();
  if (config.set_priority && order_.facts && !bypass)
    body = rewritten_body_ = wire::with_priority(body, *order_.facts, dispatch.priority);
  const std::string own = backend->own_headers();
  const std::string headers =
      request_headers(reply_, order_.request_id, own.empty() && config.keys.empty()) + own;
  call_.start(backend->origin(), {reply_.head().method, reply_.head().target, headers, body},
              backend->spec().dialect, make_errand(), own);
  const Nanos prefill_ns =
      std::max(dispatch.prefill_tokens * kPrefillNsPerToken, kShortestPrefillNs);
  timer_.set(streaming_ ? deadline_ns() : std::min(deadline_ns(), dispatched_ns_ + prefill_ns));
}

std::optional<mediate::Errand> Exchange::make_errand() const {
  if (!order_.facts || !adapt::is_adaptable(order_.api)) return std::nullopt;
  return mediate::Errand{{order_.api, order_.facts->stream, order_.facts->wants_usage, false,
                          max_output_tokens, model, order_.request_id},
                         backend->name,
                         pool ? pool->model : ""};
}

Nanos Exchange::deadline_ns() const {
  const Deadlines& deadlines = context_.config().deadlines;
  if (paused_) return context_.now() + deadlines.idle_ns;
  if (streaming_ ? first_token_ns_ != 0 : started_) return heard_ns_ + deadlines.idle_ns;
  return dispatched_ns_ + (streaming_ ? deadlines.first_token_ns : deadlines.response_ns);
}

void Exchange::on_timer() {
  if (!streaming_) services_.dispatcher.end_prefill(*this);
  if (deadline_ns() > context_.now()) return timer_.set(deadline_ns());
  if (answer_.ended) return complete();
  if (backend->silent_since(heard_ns_)) backend->stall();  // Otherwise it is only overloaded.
  const char* reason = first_token_ns_ != 0 ? "the back end stopped sending tokens"
                       : streaming_         ? "the back end sent no token in time"
                                            : "the back end did not answer in time";
  if (!streaming_ || !retry(Ending::kTimedOut, reason))
    fail(Ending::kTimedOut, {504, "backend_timeout", reason}, reason);
}

Job::Wait Exchange::wait() const {
  if (paused_ || answer_.ended) return Wait::kNothing;
  if (first_token_ns_ != 0) return Wait::kNextToken;
  if (context_.now() - dispatched_ns_ < dispatch.prefill_tokens * kSlowPrefillNsPerToken)
    return Wait::kNothing;
  return streaming_ ? Wait::kFirstToken : Wait::kWholeAnswer;
}

// Only once, in case it is this request's own prefill that takes so long.
void Exchange::on_stall() {
  if (streaming_ && tried.size() == 1) retry(Ending::kTimedOut, "its tokens have stopped");
}

void Exchange::on_failure(const http::Failure& failure) {
  using Kind = http::Failure::Kind;
  // A server that refuses a request before reading it all resets the connection.
  if (answer_.ended || answer_.error_status || (status_ >= 400 && !framed_)) return complete();
  if (failure.kind == Kind::kLocal) {
    return fail(Ending::kQueueFull, {503, "gateway_full", "the gateway has no socket to spare"},
                failure.reason);
  }
  if (failure.kind == Kind::kUnreachable)
    services_.dispatcher.on_unreachable(*backend, failure.reason);
  if (retry(Ending::kBackendLost, failure.reason, failure.kind == Kind::kBroken)) return;
  fail(Ending::kBackendLost, {502, "backend_lost", "the connection to the back end was lost"},
       failure.reason);
}

bool Exchange::retry(Ending ending, std::string_view reason, bool charged) {
  if (started_ || !services_.dispatcher.allow_retry(*this, charged)) return false;
  call_.cancel();
  timer_.cancel();
  services_.dispatcher.leave(*this, ending, reason);
  queued_ns_ = context_.now();
  services_.dispatcher.submit(*this);
  return true;
}

void Exchange::on_refused(Ending ending, const wire::ApiError& error) { fail(ending, error, ""); }

void Exchange::on_gone(bool stalled) {
  // Many clients hang up as soon as they have seen the last event.
  if (answer_.ended || answer_.error_status) return settle(ending_of_answer(), "");
  settle(stalled ? Ending::kSlowClient : Ending::kCancelled, "");
}

void Exchange::fail(Ending ending, const wire::ApiError& error, std::string_view reason) {
  if (!started_) status_ = error.status;
  settle(ending, reason);
  if (!started_) return send_error(reply_, order_.api, error, order_.request_id);
  if (!streaming_) return reply_.abort();
  if (events_.mid_event()) write_event("\n\n");
  write_event(wire::error_event(order_.api, error));
  reply_.finish();
}

RequestRecord Exchange::make_record() const {
  return {.class_index = request.class_index,
          .replica = dispatch.replica,
          .input_tokens = answer_.prompt_tokens.value_or(request.input_tokens),
          .output_tokens = answer_.output_tokens.value_or(answer_.token_events),
          .arrival_ns = arrival_ns_,
          .first_token_ns = first_token_ns_,
          .finish_ns = context_.now()};
}

void Exchange::settle(Ending ending, std::string_view reason) {
  call_.settle(arrival_ns_);
  timer_.cancel();
  if (link_) link_->conclude();
  if (!backend) queue_ns_ += context_.now() - queued_ns_;
  const bool completed = ending == Ending::kCompleted;
  const bool has_prompt = order_.facts && order_.api != wire::Api::kCountTokens;
  const bool client_left = ending == Ending::kCancelled || ending == Ending::kSlowClient;
  const Roster& roster = services_.roster;
  services_.journal.add({.request_id = order_.request_id,
                         .peer = &reply_.peer(),
                         .path = reply_.head().path(),
                         .tenant = order_.tenant,
                         .model = model,
                         .base_model = pool ? std::string_view(pool->model) : "",
                         .backend = backend ? std::string_view(backend->name) : "",
                         .policy = policy_ ? std::string_view(*policy_) : "",
                         .canary = roster.lineup().canary || dispatch.by_canary
                                       ? std::string_view(*roster.label(true))
                                       : "",
                         .by_canary = dispatch.by_canary,
                         .adapter = request.adapter != 0,
                         .has_prompt = has_prompt,
                         .counted = answer_.prompt_tokens.has_value(),
                         .status = client_left && !started_ ? 0 : status_,
                         .attempts = static_cast<int>(tried.size()),
                         .replicas = pool ? pool->count_usable() : 0,
                         .ending = ending,
                         .reason = reason,
                         .session = request.session,
                         .prefix = prefix,
                         .queue_ns = queue_ns_,
                         .record = make_record()});
  if (backend && !completed && !client_left && ending != Ending::kBadRequest)
    pool->router.on_failure(request.class_index);
  if (!completed || !has_prompt) return services_.dispatcher.leave(*this, ending, reason);

  // A continued response has tokens that its request does not show.
  if (answer_.prompt_tokens && only_at.empty())
    pool->learn_length(order_.facts->prompt_tokens, *answer_.prompt_tokens);
  RequestRecord record = make_record();
  record.input_tokens = request.input_tokens;  // The router takes off what it added.
  if (first_token_ns_ == 0) record.first_token_ns = dispatched_ns_;
  services_.dispatcher.leave(*this, ending, reason, &record);
}

}  // namespace tokenyard::gateway
