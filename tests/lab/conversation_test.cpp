#include "lab/conversation.h"

#include "io/unicode.h"
#include "support/support.h"

namespace tokenyard::lab {
namespace {

TEST(Conversation, StaysWithinItsLimitAndSeldomChangesItsPrefix) {
  Conversation conversation("The instructions.", "The first question.");
  conversation.set_recap("So far.");
  Json before = conversation.json();
  int rewritten = 0;
  for (int turn = 0; turn < 100; ++turn) {
    conversation.add(std::string(150, 'r'), std::to_string(turn) + std::string(150, 'q'));
    conversation.trim_to(2000);
    const Json now = conversation.json();
    ASSERT_LE(conversation.tokens(), 2000);
    ASSERT_EQ(now[0]["content"], "The instructions.");
    ASSERT_EQ(now.back()["role"], "user");
    ASSERT_TRUE(conversation.question().starts_with(std::to_string(turn)));
    rewritten +=
        now.size() < before.size() || !std::equal(before.begin(), before.end(), now.begin());
    before = now;
  }
  EXPECT_THAT(rewritten, testing::AllOf(testing::Gt(0), testing::Lt(15)));
  EXPECT_EQ(before[1]["content"], "So far.");
}

TEST(Conversation, CutsAMessageThatIsTooLongAloneBetweenCharacters) {
  std::string text;
  for (int i = 0; i < 5000; ++i) text += "€";
  Conversation conversation("Short.", text);
  conversation.trim_to(1000);
  EXPECT_THAT(conversation.tokens(), testing::AllOf(testing::Gt(900), testing::Le(1000)));
  EXPECT_TRUE(is_utf8(conversation.question()));
  EXPECT_TRUE(conversation.question().ends_with("[cut]"));
}

TEST(Schema, NamesWhatDoesNotFit) {
  const Json step = {
      {"anyOf",
       {object_of({{"action", one_of({"stop"})}}),
        object_of({{"action", one_of({"go"})}, {"ids", list_of(typed("integer"), 2)}})}}};
  const auto fault = [&](const char* text) {
    return misfit(Json::parse(text), step, "step").value_or("fits");
  };
  EXPECT_EQ(fault(R"({"action": "go", "ids": [1, 2.0]})"), "fits");
  EXPECT_EQ(fault("[]"), R"(step.action must be one of ["stop","go"])");
  EXPECT_EQ(fault(R"({"action": "go"})"), R"(step lacks "ids")");
  EXPECT_EQ(fault(R"({"action": "go", "ids": [1, 2, 3]})"), "step.ids may have 2 items");
  EXPECT_EQ(fault(R"({"action": "go", "ids": [1e300]})"),
            R"(each of step.ids must be of type "integer")");
  EXPECT_EQ(fault(R"({"action": "stop", "why": 1})"), "step may not have 'why'");
}

}  // namespace
}  // namespace tokenyard::lab
