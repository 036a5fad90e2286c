// Where an answer says why it ended. With no reason given there is no cure: "stop" would pass off
// an answer that was cut short as whole.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "evolve/draft.h"
#include "io/json.h"

namespace tokenyard::evolve {
namespace {

using adapt::Kind;
using adapt::Node;
using adapt::Role;

const std::string finish_place = "choices.*.finish_reason";

std::string_view meaning_of(const Node& node) {
  const adapt::FinishWord* word =
      node.kind == Kind::kString ? adapt::find_finish_word(node.text) : nullptr;
  return word ? word->meaning : "";
}

bool gives_reason(const Node& node) {
  const adapt::FinishWord* word = adapt::find_finish_word(node.text);
  return node.kind == Kind::kNumber ||
         (node.kind == Kind::kString && (!word || !word->meaning.empty()));
}

std::set<size_t> samples_with(const Draft::Values& values, const Draft::Test& test) {
  std::set<size_t> found;
  for (const Draft::Value& value : values) {
    if (test(*value.node)) found.insert(value.message->sample);
  }
  return found;
}

// Those that have no finish reason yet, and did not end in an error.
std::set<size_t> unfinished_samples(const Draft& draft) {
  std::set<size_t> open;
  for (size_t i = 0; i < draft.samples.size(); ++i) {
    const adapt::Sample& sample = draft.samples[i];
    adapt::Progress before;
    first_unsound(sample, before);
    adapt::Tree last;
    if (!sample.answer.empty()) last.read_message(sample.answer.back().text);
    if (!before.finished &&
        !is_error(last.root(), sample.answer.empty() ? "" : sample.answer.back().name,
                  sample.envelope.status))
      open.insert(i);
  }
  for (const size_t finished : samples_with(draft.at(finish_place), gives_reason))
    open.erase(finished);
  return open;
}

// Under a key that does not say so, a word is a finish reason only if it is seen to vary as one.
std::map<std::string, Draft::Values> finish_sources(const Draft& draft, bool& may_be_more) {
  auto named =
      draft.where([](const Node& n) { return n.role == Role::kFinish && gives_reason(n); });
  named.erase(finish_place);
  if (!named.empty()) return named;
  auto others = draft.where([](const Node& node) {
    return (node.role == Role::kUnknown || node.role == Role::kLabel) && !meaning_of(node).empty();
  });
  may_be_more = !others.empty();
  std::erase_if(others, [](const auto& each) {
    const auto means = [&](std::string_view meaning) {
      return !samples_with(each.second, [&](auto& node) {
                return meaning_of(node) == meaning;
              }).empty();
    };
    return !means("stop") || !means("length");
  });
  return others;
}

// Some streams give a reason all along, and a flag says when it counts.
std::optional<Condition> finish_condition(const Draft& draft, const std::string& source,
                                          const Draft::Values& values) {
  for (const auto& [flag, all] : draft.where([](const Node& n) { return n.role == Role::kDone; })) {
    const auto too_soon = [&, &pattern = flag](const Draft::Value& value) {
      const Node* done = value.message->root().find(pattern);
      return done && done->number == 0;
    };
    if (draft.streamed && std::ranges::any_of(values, too_soon)) return Condition{flag, "true"};
  }
  return Condition{source, draft.any(source, Kind::kNumber) ? "$number" : "$string"};
}

bool use_flags(Draft& draft) {
  const auto flags = draft.where([](const Node& node) {
    return node.kind == Kind::kBoolean && adapt::finish_of_flag(node.key);
  });
  std::vector<Rule> rules;
  for (const auto& [flag, values] : flags) {
    const std::string_view meaning = *adapt::finish_of_flag(values.front().node->key);
    rules.push_back({Rule::kDefault, "choices.0.finish_reason", "", json_string(meaning),
                     Condition{flag, "true"}});
  }
  for (Rule& rule : rules) draft.add(std::move(rule));
  return !rules.empty();
}

void bring_finish(Draft& draft, const std::set<size_t>& open) {
  bool may_be_more = false;
  auto sources = finish_sources(draft, may_be_more);
  std::erase_if(sources, [&](const auto& each) {
    return !std::ranges::includes(samples_with(each.second, gives_reason), open);
  });
  if (sources.empty()) {
    if (use_flags(draft)) return;
    throw Unsolved{may_be_more ? Unsolved::kTooEarly : Unsolved::kAmbiguous,
                   "nothing says whether an answer stopped or was cut short"};
  }
  const auto meanings = [](const Draft::Values& values) {
    std::map<size_t, std::string_view> last;
    for (const Draft::Value& value : values) last[value.message->sample] = meaning_of(*value.node);
    return last;
  };
  const auto& [source, values] = *sources.begin();
  for (const auto& other : sources) {
    if (meanings(other.second) != meanings(values))
      throw Unsolved{Unsolved::kAmbiguous, "the finish reason may be " + list_keys(sources)};
  }
  draft.add({Rule::kMove, source, aligned(source, finish_place), "",
             finish_condition(draft, source, values)});
}

// With the words seen come the others of their style, so that a rarer ending is healed too.
void map_finish_words(Draft& draft) {
  nlohmann::ordered_json table = nlohmann::ordered_json::object();
  const auto add = [&](const std::string& word, std::string_view meaning) {
    if (word != meaning || word.empty())
      table[word] = meaning.empty() ? nlohmann::ordered_json() : nlohmann::ordered_json(meaning);
  };
  bool upper_case = false;
  for (const auto& [node, message] : draft.at(finish_place)) {
    const bool legacy =
        node->text == "function_call" && draft.samples[message->sample].asked.has_tools;
    if (node->kind == Kind::kNull || (adapt::is_openai_finish(node->text) && !legacy)) continue;
    if (node->kind != Kind::kString || !adapt::find_finish_word(node->text)) {
      throw Unsolved{Unsolved::kAmbiguous,
                     fmt::format("the finish reason {} has no known meaning", quote(node->word()))};
    }
    add(node->word(), meaning_of(*node));
    upper_case |= node->text != lower(node->text);
  }
  const bool foreign = std::ranges::any_of(draft.rules(), [](const Rule& rule) {
    return rule.op == Rule::kMove && rule.other.ends_with("finish_reason");
  });
  if (table.empty() && !foreign) return;
  for (const adapt::FinishWord& known : adapt::finish_words()) {
    std::string word(known.word);
    if (upper_case) std::ranges::transform(word, word.begin(), ::toupper);
    if (known.telling || known.word == "tool_use" || known.word == "word") add(word, known.meaning);
  }
  draft.add({Rule::kMap, finish_place, "", table.dump()});
}

}  // namespace

void find_finish(Draft& draft) {
  if (draft.any(finish_place, Kind::kObject))
    draft.add(Rule{Rule::kMove, finish_place, "choices.*.finish_details"}.only_for("$object"));
  if (const std::set<size_t> open = unfinished_samples(draft); !open.empty())
    bring_finish(draft, open);
  map_finish_words(draft);
}

}  // namespace tokenyard::evolve
