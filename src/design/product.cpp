#include "design/product.h"

#include <fmt/core.h>

#include "base/text.h"
#include "policy/source.h"

namespace tokenyard::design {
namespace {

// Of `{"name", DEFAULT, ...}`, or with `.value =` before it.
void write_default(std::string& source, const std::string& name, double value) {
  const std::string quoted = '"' + name + '"';
  for (size_t at = 0; (at = source.find(quoted, at)) != std::string::npos;) {
    at = source.find_first_not_of(" \t\r\n", at + quoted.size());
    if (at == std::string::npos || source[at] != ',') continue;
    const size_t end = source.find_first_of(",}", at + 1);
    if (end == std::string::npos) return;
    const std::string_view old = trim(std::string_view(source).substr(at + 1, end - at - 1));
    if (old.starts_with('.') && !old.starts_with(".value") && !parse_number(old)) continue;
    source.replace(at + 1, end - at - 1, fmt::format(" {}", value));
    return;
  }
}

// A user's own source may have headers beside it.
Policy compile_beside(const Policy& original, std::string text) {
  CSource source = policy_source(original.path);
  source.text = std::move(text);
  return load_policy(compile_c(source).module, "");
}

}  // namespace

Product finish(Study& study, const lab::Artifact& artifact) {
  const Policy measured = study.build(artifact);
  if (artifact.source.empty()) return {"", measured};
  std::string source = artifact.source;
  for (const auto& [name, value] : artifact.constants) write_default(source, name, value);
  const bool of_user =
      study.baseline().sandboxed() && artifact.source == study.baseline_artifact().source;
  if (!of_user) source = standalone(source);
  Product product{source,
                  of_user ? compile_beside(study.baseline(), source) : study.build({source})};
  if (product.policy.constants == measured.constants) return product;
  throw Error("its constants cannot be written into its source",
              "declare each as {\"name\", default, lowest, highest}");
}

}  // namespace tokenyard::design
