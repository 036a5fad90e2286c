#include <fmt/core.h>

#include "cli/tools.h"
#include "sandbox/compiler.h"

namespace tokenyard {
namespace {

constexpr int64_t kMostToolExperiments = 10'000;

}  // namespace

lab::Json proposal_needs() {
  return {{"hypothesis", lab::typed("string", "What you expect, and why")}};
}

lab::Json proposal_options() {
  using lab::typed;
  return {{"source", typed("string")},
          {"file", typed("string", "The path of a source")},
          {"candidate", typed("integer", "A candidate's number")},
          {"old", typed("string", "Text that its source has exactly once")},
          {"new", typed("string", "What replaces that")},
          {"constants", {{"type", "object"}, {"additionalProperties", typed("number")}}}};
}

lab::Proposal proposal_in(const lab::Json& arguments, const lab::Bench& bench) {
  if (arguments.count("source") + arguments.count("file") + arguments.count("candidate") != 1)
    throw Error("an experiment has one start", "give one of source, file and candidate");
  if (arguments.contains("old") != arguments.contains("new"))
    throw Error("a patch has two texts", "give both old and new");
  const int64_t parent = arguments.value("candidate", int64_t{0});
  lab::Artifact artifact = arguments.contains("candidate") ? bench.find(parent).artifact
                           : arguments.contains("file")
                               ? lab::Artifact{read_c_file(arguments["file"].get<std::string>())}
                               : lab::Artifact{arguments["source"]};
  if (arguments.contains("old")) {
    artifact = bench.patched(artifact, arguments["old"].get<std::string>(),
                             arguments["new"].get<std::string>());
  }
  artifact = bench.with_constants(artifact, arguments.value("constants", lab::Constants()));
  return {artifact, arguments["hypothesis"], kAgent, parent};
}

int64_t experiments_in(const lab::Json& arguments, int64_t usual) {
  const int64_t count = arguments.value("experiments", usual);
  if (count >= 1 && count <= kMostToolExperiments) return count;
  throw Error(fmt::format("experiments cannot be {}", count),
              fmt::format("give from 1 to {}", kMostToolExperiments));
}

}  // namespace tokenyard
