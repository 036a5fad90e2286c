// The readers of goals, of an agent's messages, and of a model's replies.

#include <fcntl.h>

#include "base/text.h"
#include "design/goal.h"
#include "fuzz/target.h"
#include "http/descriptor.h"
#include "io/file.h"
#include "lab/completion.h"
#include "lab/mcp.h"

namespace tokenyard {
namespace {

void fuzz_requirement(std::string_view bytes, const TempDir& /*dir*/) {
  const std::vector<RequestClass> classes = {{.name = "chat"}, {.name = "a.b<c"}};
  const auto wanted = design::Requirement::parse(bytes, classes);
  TY_CHECK(design::Requirement::parse(wanted.describe(), classes).describe() == wanted.describe());
  TY_CHECK(wanted.excess(wanted.bound) == 0);
}

void fuzz_messages(std::string_view bytes, const TempDir& dir) {
  const lab::Json schema = lab::object_of({{"text", lab::typed("string")}},
                                          {{"ids", lab::list_of(lab::typed("integer"), 4)}});
  const lab::Tool echo{"echo", "", schema, [](const lab::Json& arguments) {
                         return arguments["text"].get<std::string>();
                       }};
  const std::string answers = dir.write("answers", "");
  const http::Descriptor input(open(dir.write("messages", bytes).c_str(), O_RDONLY));
  const http::Descriptor output(open(answers.c_str(), O_WRONLY));
  lab::serve_tools({"1", "", {echo}}, input.get(), output.get());
  const std::string text = read_file(answers, size_t{64} << 20);
  TY_CHECK(text.empty() || text.back() == '\n');
  TY_CHECK(text.find(R"("message":"internal error)") == std::string::npos);
  if (text.find(R"("error":)") != std::string::npos)
    throw Error("it was refused", "see the answer");
}

void fuzz_completion(std::string_view bytes, const TempDir& /*dir*/) {
  const std::string body(bytes);
  lab::models_in(body);
  TY_CHECK(lab::refusal_in({.status = 401, .body = body}, "sk-key").find("sk-key") ==
           std::string::npos);
  const lab::Json schema = lab::object_of({{"ids", lab::list_of(lab::typed("integer"), 4)}});
  lab::Call call;
  lab::read_completion(body, schema, 1, call);
  TY_CHECK(call.prompt_tokens > 0 && call.completion_tokens >= 0);
  if (!call.error.empty()) throw Error(printable(call.error), "ask again");
  TY_CHECK(lab::object_in(call.reply).at("ids").size() <= 4);
}

const FuzzRegistration kCompletion(
    {"completion", fuzz_completion, {"src/lab/completion.cpp"}, [] {
       return std::vector<std::string>{
           R"({"choices":[{"message":{"content":"{\"ids\":[1]}"}}],"usage":{"prompt_tokens":3}})",
           R"({"choices":[{"message":{"content":"{\"ids\":[]}"}}],"usage":{"prompt_tokens":0.5}})",
           R"({"choices":[{"message":{"content":"{</think>```{\"ids\":[]}```"}}],"data":[{"id":"m"}],"error":{"message":"sk-key"}})"};
     }});

const FuzzRegistration kRequirement(
    {"requirement", fuzz_requirement, {"src/design/goal.cpp"}, [] {
       return std::vector<std::string>{"chat.p99_ttft_ms<=5e3", "slo_attainment > 99.5%"};
     }});

const FuzzRegistration kMessages(
    {"mcp", fuzz_messages, {"src/lab/mcp.cpp"}, [] {
       return std::vector<std::string>{
           R"({"id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}})",
           R"({"id":"a","method":"tools/call","params":{"name":"echo","arguments":{"text":"é","ids":[1]}}})"};
     }});

}  // namespace
}  // namespace tokenyard
