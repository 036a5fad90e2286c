#include "wire/request.h"

#include "support/support.h"

namespace tokenyard::wire {
namespace {

RequestFacts facts_of(std::string body) { return RequestReader().read(body).value(); }

size_t shared_blocks(const RequestFacts& a, const RequestFacts& b) {
  return std::ranges::mismatch(a.prefix, b.prefix, {}, &PrefixSegment::key, &PrefixSegment::key)
             .in1 -
         a.prefix.begin();
}

TEST(RequestReader, ALongerConversationSharesItsStartWhateverTheOrderOfKeys) {
  const std::string system = R"("system":")" + std::string(2000, 's') + '"';
  const std::string turn = R"({"role":"user","content":")" + std::string(1100, 'u') + '"';
  const RequestFacts first =
      facts_of("{" + system + R"(,"messages":[)" + turn + R"(,"cache_control":{"ttl":"1h"}}]})");
  const RequestFacts second =
      facts_of(R"({"messages":[)" + turn + "}," + turn + "}]," + system + "}");
  EXPECT_EQ(first.prompt_tokens, 776);
  EXPECT_EQ(first.prefix.back().end_token, 776);
  EXPECT_EQ(shared_blocks(first, second), 6);
  EXPECT_EQ(shared_blocks(first, facts_of(R"({"model":"tuned",)" + system + "}")), 0);
}

TEST(RequestReader, CountsTokenIdsExactlyAndAnImageAsAFixedSum) {
  EXPECT_EQ(facts_of(R"({"prompt":[1, 22222, 3]})").prompt_tokens, 3);
  const auto with_image = [](char fill) {
    return facts_of(R"({"input":[{"type":"x","image_url":{"url":")" + std::string(900'000, fill) +
                    R"("}}]})");
  };
  EXPECT_EQ(with_image('a').prompt_tokens, 1024);
  EXPECT_EQ(shared_blocks(with_image('a'), with_image('b')), 0);

  std::string many = R"({"input":[0)";
  for (int i = 0; i < 100'000; ++i) many += R"(,{"file":"a"})";
  EXPECT_LT(facts_of(many + "]}").prompt_tokens, 2'000'000);
}

TEST(RequestReader, PassesOverValuesOfOddTypesAndDepths) {
  const RequestFacts facts =
      facts_of("\xEF\xBB\xBF{\"model\":7,\"stream\":\"true\",\"max_tokens\":null,\"input\":" +
               std::string(500, '[') + std::string(500, ']') + ",\"max_completion_tokens\":9}");
  EXPECT_EQ(std::tuple(facts.model, facts.stream, facts.max_output_tokens),
            std::tuple("", false, 9));
  for (std::string body : {"", "[]", "{", "{\"a\" 1}", "\"\xff\""})
    EXPECT_FALSE(RequestReader().read(body));
}

TEST(WithPriority, LeavesNoPriorityOfTheClientsOwn) {
  const auto rewrite = [](const std::string& body) {
    return with_priority(body, facts_of(body), 4);
  };
  EXPECT_EQ(rewrite(" { } "), R"( { "priority":4} )");
  EXPECT_EQ(rewrite(R"({"a":{"priority":1}})"), R"({"a":{"priority":1},"priority":4})");
  EXPECT_EQ(rewrite(R"({"priority" : -9 ,"priority":"x"})"), R"({"priority" : 4 ,"priority":4})");
  EXPECT_EQ(rewrite(R"({"priority":1,"pri\u006frity":-9})"), R"({"priority":4,"pri\u006frity":4})");
}

}  // namespace
}  // namespace tokenyard::wire
