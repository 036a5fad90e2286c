// The order of the steps, and those that mend an answer's envelope or an error.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "evolve/synthesis.h"
#include "io/json.h"

namespace tokenyard::evolve {
namespace {

using adapt::Hook;
using adapt::Kind;
using adapt::Node;
using adapt::Role;

void fill(Draft& draft, const std::string& place, std::string json,
          std::optional<Condition> when = {}) {
  if (draft.lacks(place)) draft.add({Rule::kDefault, place, "", std::move(json), std::move(when)});
}

// Every word that is seen there becomes `right`.
void set_word(Draft& draft, const std::string& place, std::string_view right) {
  nlohmann::ordered_json table;
  for (const Draft::Value& value : draft.at(place)) {
    if (value.node->kind == Kind::kString && value.node->text != right)
      table[value.node->word()] = right;
  }
  if (!table.is_null()) draft.add({Rule::kMap, place, "", table.dump()});
}

void make_object(Draft& draft) {
  if (draft.any("", Kind::kList) || draft.any("", Kind::kNumbers))
    draft.add(Rule{Rule::kWrap, "", "items", "{}"}.only_for("$list"));
}

void mend_index(Draft& draft, const std::string& place) {
  if (draft.any(place, [](const Node& n) { return !n.integer && n.kind != Kind::kNull; }))
    draft.add({Rule::kAsInteger, place});
  fill(draft, place, R"("$index")");
}

bool has_substance(const Node& message) {
  return std::ranges::any_of(message.all(), [](const Node& node) {
    if (node.role >= Role::kPromptCount && node.role <= Role::kCount) return true;
    if (node.kind == Kind::kNull || !node.pattern().starts_with("choices.*.")) return false;
    return node.key == "finish_reason" || node.key == "tool_calls" ||
           (node.is_text() && (node.role == Role::kText || node.role == Role::kReasoning));
  });
}

// Kinds of event that never say anything, such as pings.
void skip_empty_kinds(Draft& draft) {
  const auto kind_of = [](const Draft::Seen& message) -> std::optional<Condition> {
    if (!message.original->name.empty()) return Condition{"$event", message.original->name};
    for (const std::string_view key : {"type", "event", "event_type", "kind", "object"}) {
      const Node* label = message.root().find(key);
      if (label && label->kind == Kind::kString &&
          (label->text.empty() || adapt::is_word(label->text)))
        return Condition{std::string(key), label->word()};
    }
    return std::nullopt;
  };
  std::vector<Condition> empty;
  std::vector<Condition> needed = {{"object", "chat.completion.chunk"},
                                   {"object", "text_completion"}};
  for (const Draft::Seen& message : draft.messages()) {
    const std::optional<Condition> kind = kind_of(message);
    std::vector<Condition>& kinds = has_substance(message.root()) ? needed : empty;
    if (kind && std::ranges::count(kinds, *kind) == 0) kinds.push_back(*kind);
  }
  for (const Condition& kind : empty) {
    if (std::ranges::count(needed, kind) == 0) draft.add_first({.op = Rule::kSkip, .when = kind});
  }
}

// The one field near the top with this role that every message has, if `place` is missing.
void adopt(Draft& draft, const std::string& place, Role role) {
  auto found = draft.where([&](const Node& node) {
    return node.role == role && node.parent() && !node.parent()->parent() &&
           (role != Role::kId || node.is_text());
  });
  if (!draft.at(place).empty() || found.size() != 1) return;
  const auto& [pattern, values] = *found.begin();
  const auto is_time = [](const Draft::Value& value) {
    return value.node->number > 1e9 ||
           (value.node->text.size() >= 10 && !value.node->text.starts_with('<'));
  };
  if (values.size() == draft.messages().size() &&
      (role == Role::kId || std::ranges::all_of(values, is_time)))
    draft.add({Rule::kMove, pattern, place});
}

// A stream's chunks must agree. `foreign` tells its messages from healthy ones.
void steady(Draft& draft, const std::string& key, const std::optional<Condition>& foreign) {
  std::map<size_t, std::string> firsts;
  bool varies = false;
  for (const Draft::Seen& message : draft.messages()) {
    const Node* node = message.root().find(key);
    const auto [first, fresh] = firsts.try_emplace(message.sample, node ? node->word() : "");
    varies |= node && first->second != node->word();
  }
  if (varies && foreign) draft.add({Rule::kDrop, key, "", "", foreign});
}

void mend_envelope(Draft& draft) {
  const bool chat = draft.api == wire::Api::kChat;
  const std::string object = draft.object();
  const std::optional<Condition> foreign = mark_of_dialect(draft);
  adopt(draft, "id", Role::kId);
  if (draft.any("id", Kind::kNumber)) draft.add({Rule::kAsString, "id"});
  steady(draft, "id", foreign);
  steady(draft, "model", foreign);
  if (draft.any("model", Kind::kObject))
    draft.add(Rule{Rule::kMove, "model", "model_details"}.only_for("$object"));
  // A stream's chunks all have one time, and not each its own.
  if (!draft.streamed) adopt(draft, "created", Role::kCreated);
  if (draft.any("created", [](const Node& n) {
        return n.kind != Kind::kNull && (!n.integer || n.number > 1e11);
      }))
    draft.add({Rule::kAsSeconds, "created"});
  fill(draft, "id", R"("$id")");
  set_word(draft, "object", object);
  fill(draft, "object", json_string(object));
  fill(draft, "created", R"("$now")");
  fill(draft, "model", R"("$model")");

  if (draft.streamed) fill(draft, "choices", "[]");
  mend_index(draft, "choices.*.index");
  if (chat) {
    const std::string role = draft.in_message("role");
    fill(draft, parent_of(role), "{}");
    set_word(draft, role, "assistant");
    if (foreign || !draft.streamed)
      fill(draft, role, R"("assistant")",
           draft.streamed ? std::optional(Condition{"$first", "true"}) : std::nullopt);
  }
  if (!draft.streamed || !chat) fill(draft, draft.text_place(), chat ? "null" : R"("")");
  if (draft.streamed && draft.at("choices.*.finish_reason").size() < draft.at("choices.*").size())
    draft.add({Rule::kDefault, "choices.*.finish_reason", "", "null"});
}

void mend_completion(Draft& draft) {
  if (draft.streamed && draft.any("", Kind::kString))
    draft.add(Rule{Rule::kSkip}.only_for("$string"));
  make_object(draft);
  if (draft.any("choices", Kind::kObject)) draft.add({Rule::kWrap, "choices", "0", "[]"});
  find_finish(draft);
  find_calls(draft);
  find_text(draft);
  if (draft.streamed) skip_empty_kinds(draft);
  find_counts(draft);
  mend_envelope(draft);
}

void mend_embeddings(Draft& draft) {
  make_object(draft);
  const std::string place = "data.*.embedding";
  auto sources = draft.where([](const Node& node) { return node.role == Role::kVector; });
  if (sources.empty())
    sources = draft.where([](const Node& n) { return n.kind == Kind::kNumbers; });
  if (sources.size() != 1)
    throw Unsolved{
        sources.empty() ? Unsolved::kUnknown : Unsolved::kAmbiguous,
        sources.empty() ? "it has no vector" : "the vectors may be " + list_keys(sources)};
  std::string source = sources.begin()->first;
  if (source != place && is_within(source, "data") &&
      (is_within(source, place) || source == "data.*" || !source.starts_with("data.*"))) {
    draft.add({Rule::kMove, "data", "vectors", "", Condition{"data.0.object", "null"}});
    source = "vectors" + source.substr(4);
  }
  if (source != place) {
    const size_t star = source.find('*');
    draft.add({Rule::kMove, source, star == std::string::npos ? "data.0.embedding" : place});
    const std::string index = source.substr(0, star) + "*.index";
    if (index != "data.*.index" && !draft.at(index).empty())
      draft.add({Rule::kMove, index, "data.*.index"});
  }
  find_counts(draft);
  mend_index(draft, "data.*.index");
  for (const auto& [key, word] : {std::pair("object", "list"), {"data.*.object", "embedding"}}) {
    set_word(draft, key, word);
    fill(draft, key, json_string(word));
  }
  fill(draft, "model", R"("$model")");
}

// How likely a key is to hold an error's message.
int rank_of_message(const Node& node) {
  const std::vector<std::string> words = adapt::words_of(node.key);
  const std::string last = words.empty() ? "" : words.back();
  const auto is = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, last) > 0;
  };
  if (node.kind != Kind::kString || node.role == Role::kId ||
      is({"loc", "url", "path", "instance", "trace", "traceback", "stack"}))
    return 0;
  if (is({"message", "msg"})) return 5;
  if (is({"detail", "details", "description", "explanation", "text"})) return 4;
  if (is({"error", "errors", "err"})) return 3;
  return node.text.empty() || adapt::is_word(node.text) ? 0 : last == "title" ? 1 : 2;
}

void mend_error(Draft& draft) {
  if (draft.any("", Kind::kString))
    draft.add(Rule{Rule::kWrap, "", "error.message", "{}"}.only_for("$string"));
  make_object(draft);
  for (size_t round = 0; round < 4; ++round) {
    const auto lacking = std::ranges::find_if(draft.messages(), [](const Draft::Seen& message) {
      const Node* text = message.root().find("error.message");
      return !text || text->kind != Kind::kString;
    });
    if (lacking == draft.messages().end()) break;
    const Node* best = nullptr;
    for (const Node& node : lacking->root().all()) {
      if (!is_sealed(node.role) && rank_of_message(node) > (best ? rank_of_message(*best) : 0))
        best = &node;
    }
    if (!best) throw Unsolved{Unsolved::kUnknown, "the error has no message"};
    for (const Node& node : lacking->root().all()) {
      if (rank_of_message(node) == rank_of_message(*best) && node.text != best->text &&
          node.pattern_hash != best->pattern_hash && !is_sealed(node.role))
        throw Unsolved{Unsolved::kAmbiguous,
                       "the message may be " + best->pattern() + " or " + node.pattern()};
    }
    std::string source = best->path();
    const Node* error = lacking->root().find("error");
    if (error && error != best && error->kind != Kind::kObject) {
      const std::string kind =
          error->kind == Kind::kBoolean
              ? error->word()
              : "$" + std::string(error->kind == Kind::kNumber ? "number" : type_name(*error));
      if (is_within(source, "error")) source.insert(5, "_details");
      draft.add(Rule{Rule::kMove, "error", "error_details"}.only_for(kind));
    } else if (is_within(source, "error.message")) {
      source.insert(13, "_details");
      draft.add(
          {Rule::kMove, "error.message", "error.message_details", "",
           Condition{"error.message", "$" + std::string(type_name(*error->find("message")))}});
    }
    draft.add(Rule{Rule::kMove, source, "error.message"}.only_for("$string"));
  }
  for (const auto& [from, to] :
       {std::pair("error_type", "type"), {"type", "type"}, {"code", "code"}, {"param", "param"}}) {
    const auto telling = [](const Node& node) {
      return node.kind != Kind::kNull && node.text != "error";
    };
    if (draft.any(from, telling)) draft.add({Rule::kMove, from, std::string("error.") + to});
  }
  fill(draft, "error.type", R"("$error_type")");
}

}  // namespace

Mapping synthesise_answer(std::span<const adapt::Sample> samples, Mapping given) {
  const adapt::Envelope& envelope = samples.front().envelope;
  Draft errors(samples, Hook::kError, given[Hook::kError]);
  if (!errors.messages().empty()) {
    mend_error(errors);
    if (errors.rules().empty()) errors.add({Rule::kReframe});
    given[Hook::kError] = errors.rules();
  }

  const Hook hook = envelope.streamed() ? Hook::kEvent : Hook::kResponse;
  Draft answers(samples, hook, given[hook]);
  // A stream may be at fault only for how it ends.
  if (answers.messages().empty() && (!errors.messages().empty() || !envelope.streamed()))
    return given;
  answers.api == wire::Api::kEmbeddings ? mend_embeddings(answers) : mend_completion(answers);
  const bool reframes = std::ranges::count(answers.rules(), Rule::kReframe, &Rule::op) > 0;
  if (!reframes && (answers.streamed || answers.rules().empty())) answers.add({Rule::kReframe});
  given[hook] = answers.rules();
  given.api = answers.api;
  return given;
}

}  // namespace tokenyard::evolve
