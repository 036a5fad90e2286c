#include "evolve/task.h"

#include <fmt/core.h>

#include <algorithm>

#include "adapt/source.h"
#include "base/text.h"
#include "evolve/synthesis.h"
#include "io/file.h"
#include "io/sha256.h"

namespace tokenyard::evolve {
namespace {

// The keys that an intent names, and those that its examples change.
std::vector<std::string> keys_named_by(const Task& task) {
  std::vector<std::string> keys = {""};
  for (const char c : task.intent) {
    if (std::isalnum(static_cast<uint8_t>(c)) || c == '_') {
      keys.back() += c;
    } else if (!keys.back().empty()) {
      keys.emplace_back();
    }
  }
  for (const Example& example : task.examples) {
    const adapt::Tree before(example.before, adapt::Side::kRequest);
    const adapt::Tree after(example.after, adapt::Side::kRequest);
    for (const auto& [one, other] : {std::pair(&before, &after), {&after, &before}}) {
      for (const adapt::Node& member : one->root().children()) {
        const adapt::Node* match = other->root().find(member.key);
        if (!match || !same_value(member, *match)) keys.emplace_back(member.key);
      }
    }
  }
  return keys;
}

// The anchor would refuse it on every request that has such a field.
void check_pins(const Mapping& mapping) {
  for (const Rule& rule : mapping[adapt::Hook::kRequest]) {
    for (const std::string& path : {rule.path, rule.op == Rule::kMove ? rule.other : ""}) {
      if (path.find('*') != std::string::npos ||
          !adapt::is_pinned(path.substr(path.rfind('.') + 1)))
        continue;
      throw Error(fmt::format("\"{}\" changes {}, which no adapter may", rule.text(), path),
                  "it chooses the model, the tenant or where a request runs");
    }
  }
}

}  // namespace

std::string Task::name() const {
  if (!drift.empty()) return "drift-" + drift;
  std::string all = intent;
  for (const Example& example : examples) all += example.before + example.after;
  return "intent-" + sha256(all).substr(0, 8);
}

adapt::Vetting vet(const Task& task, const adapt::AdapterPtr& adapter,
                   std::span<const std::string> touches) {
  if (!task.drift.empty()) return vet_repair(adapter, task.samples);
  for (size_t i = 0; i < task.examples.size(); ++i) {
    if (const adapt::Refusal fault = check_example(adapter, task.examples[i]))
      return {fmt::format("on example {}, {}", i + 1, *fault), static_cast<int>(i)};
  }
  adapt::Vetting vetting = vet_standing(adapter, touches);
  vetting.samples = static_cast<int>(task.examples.size());
  return vetting;
}

Product adopt_module(const Task& task, adapt::ModulePtr module, std::string author) {
  Product product{
      .name = task.name(),
      .kind = task.drift.empty() ? mediate::Binding::kStanding : mediate::Binding::kRepair,
      .drift = task.drift,
      .module = std::move(module),
      .touches = keys_named_by(task),
      .author = std::move(author)};
  product.vetting = vet(task, product.module, product.touches);
  return product;
}

Product build(const Task& task, const Mapping& mapping, std::string author) {
  check_pins(mapping);
  const std::string c_source = to_c(mapping, task.name());
  // Its rules say in full what it changes, for whoever approves it.
  Task spelled = task;
  spelled.intent = join(mapping.top_keys(), " ");
  Product product = adopt_module(spelled, adapt::compile_adapter(c_source), std::move(author));
  product.name = task.name();
  product.mapping = mapping;
  product.c_source = c_source;
  return product;
}

Product build_source(const Task& task, const std::string& source, std::string author) {
  if (source.find("TY_ADAPTER") != std::string::npos) {
    Product product = adopt_module(task, adapt::compile_adapter(source), std::move(author));
    product.c_source = source;
    return product;
  }
  if (task.samples.empty())
    return build(task,
                 parse_mapping(
                     source, task.examples.empty() ? adapt::Hook::kRequest : task.examples[0].hook),
                 std::move(author));
  const adapt::Sample& sample = task.samples.front();
  const Mapping given =
      parse_mapping(source, sample.complaint                ? adapt::Hook::kRequest
                            : sample.envelope.status != 200 ? adapt::Hook::kError
                            : sample.envelope.streamed()    ? adapt::Hook::kEvent
                                                            : adapt::Hook::kResponse);
  const Synthesis completed = synthesise(task.samples, given);
  const bool enough = !vet(task, run_natively(given), {}).fault;
  Product product = build(task, enough || completed.unsolved ? given : completed.candidates.front(),
                          std::move(author));
  if (product.vetting.fault && completed.unsolved)
    product.vetting.fault = "with these rules, " + completed.unsolved->reason;
  return product;
}

std::vector<std::string> write_files(const Product& product, const std::filesystem::path& folder) {
  make_folder(folder, "--out");
  std::vector<std::string> paths;
  for (const auto& [extension, bytes] :
       {std::pair(".map", product.mapping ? product.mapping->text() : ""),
        {".c", product.c_source},
        {".wasm", product.module->bytes()}}) {
    if (bytes.empty()) continue;
    // The digest keeps the sources of an adapter in force from being replaced by a candidate's.
    write_file(paths.emplace_back(folder / fmt::format("{}-{:.8}{}", product.name,
                                                       product.module->digest(), extension)),
               bytes);
  }
  return paths;
}

std::vector<adapt::Sample> without_fold(std::span<const adapt::Sample> samples, size_t fold) {
  std::vector<adapt::Sample> kept;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (i % 3 != fold || samples.size() == 1) kept.push_back(samples[i]);
  }
  return kept;
}

}  // namespace tokenyard::evolve
