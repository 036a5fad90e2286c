// A model at the lab's bench.

#include <fmt/core.h>

#include "base/text.h"
#include "evolve/subject.h"
#include "io/file.h"
#include "lab/bench.h"

namespace tokenyard::evolve {
namespace {

using lab::Json;

constexpr int kMostModelRules = 8;
constexpr int64_t kContextForC = 12'000;  // Tokens that the headers and a reply need.

// Worked answers teach a small model more than the guide does.
constexpr auto kLessons = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Callers name the seed rng_state.",
     R"({"section":"request","rules":["move rng_state to seed"]})"},
    {"Get rid of trace_flags, and use 2 for best_of when there is none.",
     R"({"section":"request","rules":["drop trace_flags","default best_of to 2"]})"},
    {"top_k arrives in quotes.", R"({"section":"request","rules":["retype top_k as integer"]})"},
    {"Messages from robot are the assistant's.",
     R"({"section":"request","rules":["map messages.*.role with {\"robot\":\"assistant\"}"]})"},
    {"The engine ends with full when it has run out of tokens.",
     R"({"section":"answer","rules":["map choices.*.finish_reason with {\"full\":\"length\"}"]})"},
});

std::string source_of(const Json& reply, const Task& task) {
  if (reply.contains("c")) return reply["c"];
  std::string rules = join(reply["rules"].get<std::vector<std::string>>(), "\n");
  // A drift's samples say which section it is.
  if (!task.drift.empty() || !task.examples.empty()) return rules;
  const std::string section = reply["section"];
  return section == "answer" ? fmt::format("response\n{0}\nevent\n{0}", rules)
                             : section + "\n" + rules;
}

// With no example to hold it to, a rule must at least be about what the sentence names.
adapt::Refusal check_relevance(const Task& task, const Product& product) {
  if (!task.drift.empty() || !task.examples.empty() || !product.mapping) return std::nullopt;
  const std::string sentence = fold_name(task.intent);
  const auto named = [&](const std::string& text) {
    const std::vector<std::string> words = adapt::words_of(text.substr(text.rfind('.') + 1));
    return std::ranges::any_of(
        words, [&](auto& word) { return sentence.find(word) != std::string::npos; });
  };
  for (const std::vector<Rule>& section : product.mapping->sections) {
    for (const Rule& rule : section) {
      if (!named(rule.path) && (rule.op != Rule::kMap || !named(rule.value)))
        return fmt::format("the sentence does not speak of \"{}\"", rule.text());
    }
  }
  return std::nullopt;
}

}  // namespace

Authored ask_model(const Task& task, const Authoring& authoring) {
  AdapterSubject subject(task);
  make_folder(authoring.folder, "--out");
  lab::Journal journal(
      authoring.folder / fmt::format("{}-{:.8}.db", task.name(), subject.fingerprint()),
      lab::Database::Access::kWrite);
  lab::Bench bench(subject, journal);
  lab::Chat chat(authoring.endpoint, journal, 0, bench.budget);
  const std::string question = subject.brief() + "\n" + subject.query({}, "samples");

  lab::Conversation mappings(
      fmt::format("You write rules. Reply in JSON.\n{}", mapping_guide_text()),
      std::string(kLessons[0].first));
  for (size_t i = 0; i < kLessons.size(); ++i) {
    mappings.add(std::string(kLessons[i].second),
                 i + 1 < kLessons.size() ? std::string(kLessons.at(i + 1).first) : question);
  }
  const Json rules =
      lab::object_of({{"section", lab::one_of({"request", "answer", "error"})},
                      {"rules", lab::list_of(lab::short_text(200), kMostModelRules)}});
  Authored authored;
  while (authored.attempts < authoring.attempts) {
    const bool in_c = ++authored.attempts == authoring.attempts && authored.attempts > 1 &&
                      authoring.endpoint.context_tokens >= kContextForC;
    lab::Conversation c_program(
        subject.interface(),
        fmt::format("{}Rules did not do: {}. Write the whole adapter in C, as JSON.", question,
                    authored.last_fault));
    const std::optional<Json> reply =
        in_c ? chat.ask("programmer", c_program, lab::object_of({{"c", lab::short_text(8000)}}))
             : chat.ask("mapper", mappings, rules);
    if (!reply) break;
    const std::string source = source_of(*reply, task);
    const lab::Result result = bench.propose({{source}, "", "model"}).result;
    authored.last_fault = result.fault.empty() ? result.summary : result.fault;
    if (result.loss == 0) {
      Product product = subject.conclude(source, "a model");
      // No more is said, or the samples would not be held out.
      const adapt::Refusal fault = product.vetting.fault ? "it failed on samples that were held out"
                                                         : check_relevance(task, product);
      if (!fault) return {std::move(product), authored.attempts};
      authored.last_fault = *fault;
    }
    mappings.add(lab::compact(*reply),
                 fmt::format("That failed: {}\nTry again. {}",
                             lab::clipped(authored.last_fault, 600), subject.brief()));
  }
  return authored;
}

}  // namespace tokenyard::evolve
