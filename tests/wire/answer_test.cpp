#include "wire/answer.h"

#include "support/support.h"
#include "wire/event_stream.h"

namespace tokenyard::wire {
namespace {

Answer read_stream(std::string_view bytes, size_t piece = 1000) {
  EventSplitter splitter;
  AnswerReader reader;
  Answer answer;
  std::string relayed;
  for (size_t at = 0; at < bytes.size(); at += piece) {
    std::string_view input = bytes.substr(at, piece);
    while (const auto event = splitter.next(input)) {
      reader.read_event(*event, answer);
      relayed += *event;
    }
  }
  reader.read_event(splitter.rest(), answer);
  EXPECT_EQ(relayed.append(splitter.rest()), bytes);
  return answer;
}

TEST(Answer, ReadsAChatWithAnyLineEndingAndAnySplit) {
  for (const std::string ending : {"\n", "\r\n", "\r"}) {
    std::string bytes;
    for (const char* line :
         {R"(data: {"choices":[{"delta":{"role":"assistant","content":""}}],"usage":null})", "",
          ": ping", "", R"(data:{"choices":[{"delta":)", R"(data: {"content":"\"error\":1"}}]})",
          "",
          R"(data: {"choices":[{"delta":{"tool_calls":[{"index":0}]},"finish_reason":"stop"}]})",
          "", R"(data: {"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":3}})", ""}) {
      bytes.append(line).append(ending);
    }
    bytes += "data: [DONE]";
    for (size_t piece = 1; piece <= bytes.size(); ++piece) {
      const Answer answer = read_stream(bytes, piece);
      ASSERT_EQ(std::tuple(answer.token_events, answer.prompt_tokens, answer.output_tokens),
                std::tuple(2, 7, 3));
      ASSERT_TRUE(answer.finished && answer.ended && !answer.error_status);
    }
  }
}

TEST(Answer, ReadsAnthropicsEventsAndThoseOfResponses) {
  const Answer message = read_stream(
      "event: message_start\ndata: {\"type\":\"message_start\",\"message\":{\"usage\":"
      "{\"input_tokens\":5,\"cache_read_input_tokens\":20,\"output_tokens\":1}}}\n\n"
      "data: {\"type\":\"content_block_delta\"}\n\n"
      "data: {\"type\":\"message_delta\",\"usage\":{\"output_tokens\":4}}\n\n"
      "data: {\"type\":\"message_stop\"}\n\n");
  EXPECT_EQ(
      std::tuple(message.token_events, message.prompt_tokens, message.output_tokens, message.ended),
      std::tuple(1, 25, 4, true));
  const Answer response = read_stream(
      "data: {\"type\":\"response.created\",\"response\":{\"id\":\"resp_1\",\"error\":null}}\n\n"
      "data: {\"type\":\"response.output_text.delta\"}\n\n");
  EXPECT_EQ(std::tuple(response.token_events, response.response_id, response.ended),
            std::tuple(1, "resp_1", false));
}

TEST(Answer, KnowsEachEnginesErrorEvent) {
  const std::vector<std::pair<std::string, int>> events = {
      {R"(data: {"error":{"message":"m","code":400}})", 400},
      {R"(data: {"error":"m"})", 500},
      {R"(data: {"object":"error","message":"m","code":503})", 503},
      {R"(error: {"code":500,"message":"m"})", 500},
      {"event: error\ndata: plain words", 500},
      {R"(data: {"type":"error","error":{"type":"overloaded_error"}})", 503},
      {R"(data: {"type":"response.failed","response":{"error":{"code":"server_error"}}})", 500}};
  for (const auto& [event, status] : events)
    EXPECT_EQ(read_stream(event + "\n\ndata: [DONE]\n\n").error_status, status) << event;
}

TEST(Answer, FindsUsageAndIdAtTheEndsOfALongBody) {
  BodyEnds body;
  body.add(R"({"previous_response_id":"resp_0", "id": "resp_1","output":")");
  for (int i = 0; i < 100; ++i) body.add(std::string(10'000, 'x'));
  body.add(
      R"(", "usage": {"input_tokens":9,"input_tokens_details":{"a":1},"output_tokens":2},"z":1})");
  Answer answer;
  AnswerReader().read_body(body, answer);
  EXPECT_EQ(std::tuple(answer.response_id, answer.prompt_tokens, answer.output_tokens),
            std::tuple("resp_1", 9, 2));
  EXPECT_LT(body.text().size(), 20'000);
}

TEST(EventSplitter, LetsAnEndlessEventOutInPieces) {
  EventSplitter splitter;
  const std::string piece(EventSplitter::kMaxEventBytes / 2 + 1, 'x');
  std::string_view input = piece;
  EXPECT_FALSE(splitter.next(input));
  input = piece;
  EXPECT_EQ(splitter.next(input).value().size(), 2 * piece.size());
  EXPECT_TRUE(splitter.mid_event());
}

}  // namespace
}  // namespace tokenyard::wire
