// Adapters as a subject for a user's own agent. It can put one in the shadow, and no further.

#include <fmt/core.h>

#include "base/text.h"
#include "cli/tools.h"
#include "evolve/client.h"
#include "evolve/subject.h"
#include "io/environment.h"
#include "io/json.h"
#include "report/evolution.h"

namespace tokenyard {
namespace {

class AdapterDesk {
 public:
  explicit AdapterDesk(std::optional<std::string> url) : url_(std::move(url)) {}

  // The address is the operator's to give, so that an agent cannot send the token elsewhere.
  evolve::GatewayClient gateway() const {
    if (!url_)
      throw Error("there is no gateway", "start this server as `tokenyard mcp --gateway URL`");
    return {*url_, environment("TOKENYARD_ADMIN_TOKEN").value_or("")};
  }

  evolve::Task task(const lab::Json& arguments) const {
    if (arguments.contains("drift"))
      return gateway().task_for(arguments["drift"].get<std::string>());
    if (!arguments.contains("intent"))
      throw Error("there is no drift and no intent", "give one of them");
    evolve::Task task{.intent = arguments["intent"]};
    if (arguments.contains("examples"))
      task.examples =
          evolve::parse_examples(parse_json(arguments["examples"].get<std::string>(), "examples"));
    return task;
  }

  std::string attempt(const lab::Json& arguments) const {
    evolve::AdapterSubject subject(task(arguments));
    const lab::Artifact artifact{arguments["source"]};
    const lab::Result result = subject.measure(artifact, 1);
    if (!result.fault.empty()) throw Error(result.fault, "mend it, and try again");
    return fmt::format("{}: {}\n{}", result.loss == 0 ? "Good" : "Refused", result.summary,
                       subject.query(artifact, "output"));
  }

  std::string submit(const lab::Json& arguments) const {
    AdapterReport report{
        evolve::AdapterSubject(task(arguments)).conclude(arguments["source"], "an agent")};
    if (const auto& fault = report.product.vetting.fault)
      throw Error("it is refused: " + *fault, "see try_adapter");
    report.product.needs_approval = true;
    report.files = write_files(report.product, arguments.value("out", "evolved"));
    if (url_) report.id = gateway().submit(report.product);
    return to_text(report);
  }

 private:
  std::optional<std::string> url_;
};

}  // namespace

std::vector<lab::Tool> adapter_tools(std::optional<std::string> gateway_url) {
  const AdapterDesk desk(std::move(gateway_url));
  const lab::Json task = {
      {"drift", lab::typed("string", "An id from list_drifts")},
      {"intent", lab::typed("string", "Or else a sentence that says what is wanted")},
      {"examples",
       lab::typed("string", R"(With an intent: a JSON list of {"before": ..., "after": ...})")}};
  const lab::Json source = {{"source", lab::typed("string", "A mapping, or C")}};
  lab::Json with_folder = task;
  with_folder["out"] = lab::typed("string", "The folder for its files [evolved]");
  return {
      {"list_drifts", "A gateway's wire drifts, its adapters and its maturity.",
       lab::object_of(lab::Json::object()),
       [desk](const lab::Json&) {
         return to_text(EvolutionReport{read_maturity(desk.gateway())});
       }},
      {"read_adapter_task",
       "A drift's samples or an intent's examples, with all that the writer of an adapter must "
       "know.",
       lab::object_of(lab::Json::object(), task),
       [desk](const lab::Json& arguments) {
         evolve::AdapterSubject subject(desk.task(arguments));
         return fmt::format("{}\n{}\n{}", subject.brief(), subject.query({}, "samples"),
                            subject.interface());
       }},
      {"try_adapter",
       "Builds an adapter, checks it, and shows what it makes of the samples. Nothing is stored.",
       lab::object_of(source, task),
       [desk](const lab::Json& arguments) { return desk.attempt(arguments); }},
      {"submit_adapter",
       "Checks it on held-out samples too, writes its files, and has the gateway shadow it until "
       "the operator approves.",
       lab::object_of(source, with_folder),
       [desk](const lab::Json& arguments) { return desk.submit(arguments); }}};
}

}  // namespace tokenyard
