#include "workload/request_class.h"

#include "support/support.h"

namespace tokenyard {
namespace {

using testing::HasSubstr;

constexpr Objectives kInherited{.ttft_ns = 2 * kSecond, .tpot_ns = 50 * kMillisecond};

TEST(RequestClass, ReadsEverySetting) {
  const RequestClass chat = parse_request_class(
      "chat:share=0.8:ttft=0.5:tpot=none:priority=-1:input-len=10..20: output_len = normal(90,1)",
      kInherited);
  EXPECT_EQ(chat.name, "chat");
  EXPECT_EQ(chat.share, 0.8);
  EXPECT_EQ(chat.objectives.ttft_ns, 500 * kMicrosecond);
  EXPECT_EQ(chat.objectives.tpot_ns, kNever);
  EXPECT_EQ(chat.priority, -1);
  EXPECT_EQ(chat.input_lengths.value().mean(), 15);
  EXPECT_NEAR(chat.output_lengths.value().mean(), 90, 1e-6);
}

TEST(RequestClass, InheritsObjectives) {
  const RequestClass batch = parse_request_class("batch", kInherited);
  EXPECT_EQ(batch.objectives.ttft_ns, kInherited.ttft_ns);
  EXPECT_EQ(batch.objectives.tpot_ns, kInherited.tpot_ns);
  EXPECT_FALSE(batch.input_lengths);
}

TEST(RequestClass, SaysWhatIsWrong) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"", "does not start with a name"},
      {"share=1", "does not start with a name"},
      {"a\x1b[0m", "cannot be the name"},
      {"caf\xe9", "not UTF-8"},
      {"a:ttft", "'ttft' is not KEY=VALUE"},
      {"a:shar=1", "did you mean 'share'"},
      {"a:ttft=1:TTFT=2", "set twice"},
      {"a:ttft=2s", "class 'a': ttft: '2s' is not a time"},
      {"a:tpot=1e300", "is not a time"},
      {"a:share=-1", "is not a share"},
      {"a:priority=0.5", "is not a whole number"},
      {"a:input-len=x", "input-len: 'x'"},
  };
  for (const auto& one : cases) {
    EXPECT_THAT(error_of([&] { parse_request_class(one.first, {}); }), HasSubstr(one.second));
  }
}

}  // namespace
}  // namespace tokenyard
