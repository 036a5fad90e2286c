#include "lab/steps.h"

#include <fmt/core.h>

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "lab/conversation.h"

namespace tokenyard::lab {
namespace {

constexpr int64_t kExperimentsInTuning = 24;
constexpr int kMostConstantsInStep = 8;
constexpr size_t kLongestFault = 1200;

Json action(const char* name, const Json& members = Json::object()) {
  Json all = {{"action", one_of({name})}};
  all.update(members);
  return object_of(all);
}

Candidate experiment(Bench& bench, const Json& step, const std::string& hypothesis,
                     const std::string& author) {
  const std::string name = step["action"];
  if (name == "write") return bench.propose({{step["source"]}, hypothesis, author});
  const Candidate base = bench.find(step["candidate"]);
  if (name == "tune") return bench.tune(base, {}, kExperimentsInTuning, author);
  Constants changes;
  for (const Json& each : step.value("constants", Json::array()))
    changes[each["name"]] = each["value"];
  const Artifact artifact = name == "set"
                                ? bench.with_constants(base.artifact, changes)
                                : bench.patched(base.artifact, step["old"].get<std::string>(),
                                                step["new"].get<std::string>());
  return bench.propose({artifact, hypothesis, author, base.id});
}

}  // namespace

std::string step_instructions() {
  return "Reply in JSON with a hypothesis and one step, whose action is one of:\n"
         "set: try a candidate with other constants\n"
         "tune: have its constants searched\n"
         "query: look into its results\n"
         "read: see its source\n"
         "interface: see the C interface\n"
         "patch: try it with old text replaced by new\n"
         "write: try a new source\n"
         "stop: when no idea is left";
}

Json step_schema(const Bench& bench, std::span<const int64_t> open) {
  std::set<std::string> names;
  for (const int64_t id : open) {
    const Candidate& each = bench.find(id);
    if (!each.result.fault.empty()) continue;
    for (const Knob& knob : bench.knobs(each.artifact)) names.insert(knob.name);
  }
  const Json id = one_of(std::vector(open.begin(), open.end()));
  const Json constant = object_of(
      {{"name", names.empty() ? typed("string") : one_of(names)}, {"value", typed("number")}});
  const Json actions = {
      action("set", {{"candidate", id}, {"constants", list_of(constant, kMostConstantsInStep)}}),
      action("tune", {{"candidate", id}}),
      action("query", {{"candidate", id}, {"query", one_of(bench.subject().queries())}}),
      action("read", {{"candidate", id}}),
      action("interface"),
      action("patch", {{"candidate", id}, {"old", typed("string")}, {"new", typed("string")}}),
      action("write", {{"source", typed("string")}}),
      action("stop")};
  return object_of({{"hypothesis", short_text(240)}, {"step", {{"anyOf", actions}}}});
}

Observation take_step(Bench& bench, const Json& step, const std::string& hypothesis,
                      const std::string& author) try {
  const std::string name = step["action"];
  if (name == "interface") return {bench.subject().interface()};
  if (name == "read" || name == "query") {
    const Candidate& candidate = bench.find(step["candidate"]);
    const Artifact& artifact = candidate.artifact;
    if (name == "query") return {bench.subject().query(artifact, step["query"].get<std::string>())};
    const std::string changed = describe(artifact.constants);
    return {(changed.empty() ? "" : "It runs with " + changed + ".\n") + artifact.source};
  }
  const size_t known = bench.candidates().size();
  const Candidate candidate = experiment(bench, step, hypothesis, author);
  if (bench.candidates().size() > known) return {outcome_of(candidate), candidate};
  return {(name == "tune" ? "Nothing better was found. " : "That was tried before. ") +
          outcome_of(candidate)};
} catch (const Error& error) {
  return {clipped(fmt::format("Not done: {}; {}.", error.what(), error.hint()), kLongestFault)};
}

std::string outcome_of(const Candidate& candidate) {
  const Result& result = candidate.result;
  return fmt::format("Candidate {}: {}{}", candidate.id, result.summary,
                     result.fault.empty() ? "" : "\n" + clipped(result.fault, kLongestFault));
}

std::string knobs_of(const Bench& bench, const Candidate& candidate) {
  if (!candidate.result.fault.empty()) return "";
  std::vector<std::string> texts;
  for (const Knob& knob : bench.knobs(candidate.artifact))
    texts.push_back(
        fmt::format("{}={:g} ({:g} to {:g})", knob.name, knob.value, knob.low, knob.high));
  return join(texts, ", ");
}

}  // namespace tokenyard::lab
