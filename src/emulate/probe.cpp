#include "emulate/probe.h"

#include <fmt/core.h>
#include <simdjson.h>

#include "base/text.h"

namespace tokenyard::emulate {
namespace {

constexpr size_t kKeptRefusalBytes = 16 << 10;
constexpr size_t kShownRefusalBytes = 300;

}  // namespace

Probe::Probe(http::Loop& loop, wire::AnswerReader& reader, Nanos zero_ns, Done done)
    : loop_(loop),
      reader_(reader),
      zero_ns_(zero_ns),
      done_(std::move(done)),
      call_(loop, *this),
      timer_(loop, [this] { conclude(Outcome::kTimedOut, ""); }) {}

void Probe::send(std::shared_ptr<http::Origin> origin, const RequestRecord& record,
                 std::string_view target, std::string_view headers, std::string body,
                 Nanos timeout_ns) {
  body_ = std::move(body);
  result_.record = record;
  result_.record.arrival_ns = http::monotonic_ns() - zero_ns_;  // Making the body took time.
  timer_.set_after(timeout_ns);
  call_.start(std::move(origin), {"POST", target, headers, body_});
}

void Probe::on_head(const http::Head& head) {
  result_.status = head.status;
  std::string().swap(body_);
}

void Probe::on_body(std::string_view bytes) {
  if (!succeeding()) {
    refusal_ += bytes.substr(0, kKeptRefusalBytes - refusal_.size());
    return;
  }
  while (const auto event = splitter_.next(bytes)) read_event(*event);
}

void Probe::read_event(std::string_view event) {
  const int32_t before = answer_.token_events;
  const bool was_finished = answer_.finished;
  reader_.read_event(event, answer_);
  if (answer_.token_events == before && answer_.finished == was_finished) return;
  RequestRecord& record = result_.record;
  record.finish_ns = now();
  if (before == 0) record.first_token_ns = now();
  if (answer_.token_events == before) return;
  if (before > 0) result_.gaps_ns.push_back(now() - token_ns_);
  token_ns_ = now();
}

void Probe::on_end() {
  if (succeeding() && !splitter_.rest().empty()) read_event(splitter_.rest());
  if (answer_.finished) return conclude(Outcome::kCompleted, "");
  conclude(Outcome::kBrokenStream, answer_.token_events > 0 ? "the stream had no finish reason"
                                                            : "the answer streamed no tokens");
}

void Probe::on_failure(const http::Failure& failure) {
  using enum http::Failure::Kind;
  result_.out_of_sockets = failure.kind == kLocal;
  conclude(failure.kind == kBroken ? Outcome::kBrokenStream : Outcome::kUnreachable,
           failure.reason);
}

// What the server said outranks how the connection ended.
void Probe::conclude(Outcome outcome, std::string message) {
  call_.cancel();
  timer_.cancel();
  if (result_.status != 0 && !succeeding()) {
    outcome = Outcome::kErrorStatus;
    message = refusal_text(result_.status, refusal_);
  } else if (answer_.error_status) {
    outcome = Outcome::kErrorEvent;
    message = answer_.error_message;
  } else if (answer_.ended && answer_.token_events > 0) {
    outcome = Outcome::kCompleted;
  }
  RequestRecord& record = result_.record;
  record.outcome = outcome;
  if (record.completed()) {
    const int32_t output_tokens = answer_.output_tokens.value_or(answer_.token_events);
    result_.has_usage = answer_.output_tokens.has_value();
    result_.as_asked = output_tokens == record.output_tokens;
    record.input_tokens = answer_.prompt_tokens.value_or(record.input_tokens);
    record.output_tokens = output_tokens;
  } else {
    record.finish_ns = now();
    result_.message = std::move(message);
  }
  done_(result_);
}

std::string refusal_text(int status, std::string_view body) {
  simdjson::dom::parser parser;
  const simdjson::padded_string padded(body);
  std::string_view message = trim(body);
  if (simdjson::dom::element root; !parser.parse(padded).get(root)) {
    for (const char* place : {"/detail", "/message", "/error", "/error/message"}) {
      if (std::string_view text; !root.at_pointer(place).get(text)) message = text;
    }
  }
  return fmt::format("status {}{}{}", status, message.empty() ? "" : ": ",
                     message.substr(0, kShownRefusalBytes));
}

}  // namespace tokenyard::emulate
