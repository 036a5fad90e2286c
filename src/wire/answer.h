#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tokenyard::wire {

// What an engine's answer has said so far, in any Api.
struct Answer {
  int32_t token_events = 0;              // Those that carry generated output.
  std::optional<int32_t> prompt_tokens;  // From its usage.
  std::optional<int32_t> output_tokens;
  bool finished = false;            // A finish reason has come.
  bool ended = false;               // So has the event that closes the stream.
  std::optional<int> error_status;  // Of an error event; 500 if it gives none.
  std::string error_message;
  std::string response_id;  // In the Responses API.
};

// The two ends of a body that is not a stream, which is where its id and usage are.
class BodyEnds {
 public:
  void add(std::string_view bytes);
  std::string_view text() const { return text_; }

 private:
  std::string text_;
};

// Not thread-safe. It allocates only when an event is larger than any before.
class AnswerReader {
 public:
  AnswerReader();
  ~AnswerReader();

  // Returns false for an event that shows only that the connection lives: a comment or a ping.
  bool read_event(std::string_view event, Answer& answer);
  void read_body(const BodyEnds& body, Answer& answer);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tokenyard::wire
