// A back end's answer on its way to the client.

#include "gateway/exchange.h"
#include "gateway/headers.h"

namespace tokenyard::gateway {
namespace {

Ending ending_of_status(int status) {
  if (status == 429 || status == 503) return Ending::kBackendBusy;
  if (status == 501) return Ending::kBadRequest;  // It lacks this API.
  return status >= 500   ? Ending::kBackendError
         : status >= 400 ? Ending::kBadRequest
                         : Ending::kCompleted;
}

// A 500 may be the request's doing, and would then fail on every back end.
bool is_worth_retrying(int status) { return status == 429 || (status >= 502 && status <= 504); }

bool is_event_stream(const http::Head& head) {
  return head.status == 200 && head.has_type(http::kEventStreamType) &&
         head.count("content-encoding") == 0;
}

}  // namespace

void Exchange::on_head(const http::Head& head) {
  if (is_worth_retrying(head.status) &&
      retry(ending_of_status(head.status), fmt::format("it answered {}", head.status))) {
    return;
  }
  status_ = head.status;
  streaming_ = is_event_stream(head);
  framed_ = head.is_framed();
  length_ = streaming_ ? std::nullopt : head.content_length;
  const std::string_view greeting = reply_.head().find(mediate::kLinkHeader);
  if (streaming_ && !greeting.empty())
    link_ = std::make_unique<mediate::LinkWriter>(services_.mediator, greeting);
  headers_ = response_headers(link_ ? link_->announce(head) : head, order_.request_id);
  if (link_ && !link_->digest().empty())
    http::add_header(headers_, mediate::kLinkHeader, link_->digest());
  if (context_.config().keys.empty())
    http::add_header(headers_, "x-tokenyard-backend", backend->name);
  if (deadline_ns() < timer_.when()) timer_.set(deadline_ns());
}

void Exchange::start_reply() {
  if (std::exchange(started_, true)) return;
  reply_.start(status_, headers_, length_);
  reply_.drop_body();
  std::string().swap(headers_);
  std::string().swap(rewritten_body_);
  if (deadline_ns() < timer_.when()) timer_.set(deadline_ns());
}

void Exchange::on_body(std::string_view bytes) {
  if (streaming_) {
    // Only whole events go on, so that an error of ours can follow at any time.
    while (const std::optional<std::string_view> event = events_.next(bytes)) relay_event(*event);
  } else {
    heard_ns_ = context_.now();
    start_reply();
    reply_.write(bytes);
    body_ends_.add(bytes);
  }
  if (paused_ || !reply_.congested()) return;
  paused_ = true;
  call_.pause();
}

void Exchange::relay_event(std::string_view event) {
  start_reply();
  write_event(event);
  const bool had_id = !answer_.response_id.empty();
  if (!services_.answers.read_event(event, answer_)) return;
  heard_ns_ = context_.now();
  if (!had_id && !answer_.response_id.empty())
    services_.owners.add(answer_.response_id, {backend->name, request.tenant});
  if (answer_.token_events == 0) return;
  backend->on_progress();
  if (first_token_ns_ != 0 && !backend->condition.stalled()) return;
  if (first_token_ns_ == 0) first_token_ns_ = heard_ns_;
  services_.dispatcher.on_output(*this);
  if (deadline_ns() < timer_.when()) timer_.set(deadline_ns());
}

void Exchange::on_drained() {
  paused_ = false;
  heard_ns_ = context_.now();
  call_.resume();
}

void Exchange::on_end() {
  if (streaming_) {
    const std::string_view rest = events_.rest();
    wire::Answer whole = answer_;
    if (!rest.empty()) services_.answers.read_event(rest, whole);
    if (!framed_ && !whole.ended && !whole.finished && !whole.error_status)
      return on_failure({http::Failure::Kind::kBroken, "it closed the connection"});
    if (!rest.empty()) relay_event(rest);
  } else if (status_ == 200) {
    services_.answers.read_body(body_ends_, answer_);
    if (order_.api == wire::Api::kResponses && !answer_.response_id.empty())
      services_.owners.add(answer_.response_id, {backend->name, request.tenant});
    if (order_.api != wire::Api::kCountTokens) backend->on_progress();
  }
  complete();
}

Ending Exchange::ending_of_answer() const {
  return ending_of_status(answer_.error_status.value_or(status_));
}

// An error's own words are not logged, because they may quote the prompt.
void Exchange::complete() {
  start_reply();
  const Ending ending = ending_of_answer();
  settle(ending, ending == Ending::kCompleted ? ""
                 : answer_.error_status
                     ? fmt::format("it sent an error event ({})", *answer_.error_status)
                     : fmt::format("it answered {}", status_));
  reply_.finish();
}

}  // namespace tokenyard::gateway
