#include "adapt/complaint.h"

#include "base/text.h"
#include "io/json.h"
#include "support/support.h"

namespace tokenyard::adapt {
namespace {

std::string complaint_in(const std::string& message, bool is_body = false) {
  const Tree request(R"({"model":"m","max_tokens":5,"top_a":1,"stop":"x","messages":[)"
                     R"({"role":"developer","content":"my_secret"},)"
                     R"({"role":"user","content":[{"type":"text","text":"b"}]}]})",
                     Side::kRequest);
  const std::string body =
      is_body ? message : R"({"error":{"message":)" + json_string(message) + "}}";
  const std::optional<Complaint> complaint = read_complaint(request.root(), 400, body);
  if (!complaint) return "";
  return complaint->describe() + "|" + complaint->wanted + "|" + join(complaint->offers, ",");
}

TEST(Complaint, ReadsUnknownFields) {
  EXPECT_EQ(
      complaint_in("Unsupported parameter: 'max_tokens' is not supported with this model. Use "
                   "'max_completion_tokens' instead."),
      "it does not know max_tokens||max_completion_tokens");
  EXPECT_EQ(
      complaint_in("[{'type': 'extra_forbidden', 'loc': ('body', 'top_a'), 'msg': 'Extra inputs "
                   "are not permitted', 'input': 1}]"),
      "it does not know top_a||");
  EXPECT_EQ(complaint_in("unknown field `top_a`, expected one of `top_p`, `my_secret`", true),
            "it does not know top_a||top_p");
}

TEST(Complaint, ReadsTypesValuesAndMissingFields) {
  EXPECT_EQ(
      complaint_in(
          "json: cannot unmarshal array into Go struct field Chat.messages.content of type string"),
      "it takes no list as messages.*.content|string|");
  EXPECT_EQ(complaint_in("stop: invalid type: string \"x\", expected a sequence"),
            "it takes no string as stop|list|");
  EXPECT_EQ(complaint_in(
                "messages[0].role: unknown variant `developer`, expected one of `system`, `user`"),
            "it does not take 'developer' as messages.*.role||system,user");
  EXPECT_EQ(complaint_in(
                R"({"detail":[{"type":"missing","loc":["body","inputs"],"msg":"Field required"}]})",
                true),
            "it needs inputs||");
}

TEST(Complaint, ReadsFieldsThatAreMissingFurtherInOrBelongElsewhere) {
  EXPECT_EQ(complaint_in("Missing required parameter: 'messages[1].name'."),
            "it needs messages.*.name||");
  EXPECT_EQ(
      complaint_in(R"({"detail":[{"type":"missing","loc":["body","messages",0,"name"]}]})", true),
      "it needs messages.*.name||");
  EXPECT_EQ(complaint_in("Please include ['top_a'] in the `extension` object of the request."),
            "it does not know top_a||extension.top_a");
  EXPECT_EQ(complaint_in("parameter 'top_a' is not a valid field"), "it does not know top_a||");
}

TEST(Complaint, IgnoresErrorsThatAreNotAboutShape) {
  for (const char* message :
       {"This model's maximum context length is 8 tokens; reduce the messages.",
        "max_tokens must be at least 1", "Unknown model", "out of memory", "",
        "Include max_tokens in your budget"})
    EXPECT_EQ(complaint_in(message), "") << message;
}

}  // namespace
}  // namespace tokenyard::adapt
