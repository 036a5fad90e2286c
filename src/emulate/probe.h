#pragma once

#include <functional>
#include <string>
#include <vector>

#include "http/client.h"
#include "metrics/record.h"
#include "wire/answer.h"
#include "wire/event_stream.h"

namespace tokenyard::emulate {

// What became of one request.
struct Measurement {
  RequestRecord record;        // With the server's counts of tokens, where it gave them.
  std::vector<Nanos> gaps_ns;  // Between the events that carried tokens.
  int status = 0;
  bool has_usage = false;
  bool as_asked = false;  // The output has the length that was asked for.
  bool out_of_sockets = false;
  std::string message;  // Of a failure.
};

// Sends one request, and times its streamed answer.
class Probe : http::Listener {
 public:
  // Called once, from the loop. It may retire the probe, but not destroy it.
  using Done = std::function<void(const Measurement&)>;

  // The record's times count from `zero_ns`.
  Probe(http::Loop& loop, wire::AnswerReader& reader, Nanos zero_ns, Done done);

  void send(std::shared_ptr<http::Origin> origin, const RequestRecord& record,
            std::string_view target, std::string_view headers, std::string body, Nanos timeout_ns);

 private:
  void on_head(const http::Head& head) override;
  void on_body(std::string_view bytes) override;
  void on_end() override;
  void on_failure(const http::Failure& failure) override;
  void read_event(std::string_view event);
  void conclude(Outcome outcome, std::string message);
  bool succeeding() const { return result_.status / 100 == 2; }
  Nanos now() const { return loop_.now() - zero_ns_; }

  http::Loop& loop_;
  wire::AnswerReader& reader_;
  Nanos zero_ns_;
  Done done_;
  std::string body_;
  std::string refusal_;  // The start of an answer that has an error status.
  wire::EventSplitter splitter_;
  wire::Answer answer_;
  Measurement result_;
  Nanos token_ns_ = 0;
  http::Call call_;
  http::Timer timer_;
};

// What the body of an error status says, as one short line.
std::string refusal_text(int status, std::string_view body);

}  // namespace tokenyard::emulate
