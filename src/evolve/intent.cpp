#include "evolve/intent.h"

#include <boost/algorithm/string/replace.hpp>

#include <algorithm>
#include <map>
#include <regex>

#include "base/text.h"
#include "io/json.h"

namespace tokenyard::evolve {
namespace {

using adapt::Hook;
using Match = std::vector<std::string>;

// Those in braces may stand in a pattern. Only {field}, {value} and {type} capture.
constexpr auto kPhrases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"{field}",
     R"((?:the |a |an |its |their |any )?(?:field |key |parameter |param )?([\w$@*.-]*[\w*])(?: field| key| parameter| param)?)"},
    {"{value}", R"((\[[^\]]*\]|\{.*\}|"[^"]*"|-?[\w.-]*\w))"},
    {"{type}",
     R"((?:an? )?(?:single |plain |real |proper )?(string|number|float|integer|int|boolean|bool|list|array)s?)"},
    {"{client}",
     R"((?:[\w.-]+ ){0,3}(?:clients?|apps?|callers?|sdks?|requests?|scripts?)(?: still| now| sometimes)?)"},
    {"{engine}",
     R"((?:[\w.-]+ ){0,3}(?:engines?|back[ -]?ends?|servers?|upstream|responses?|answers?|streams?)(?: still| now| only| sometimes)?)"},
    {"{sends}",
     "(?:sends?|uses?|pass(?:es)?|sets?|has|have|includes?|says?|returns?|reports?|gives?)"},
    {"{instead}",
     "(?:instead of|rather than|in place of|for|,? ?not|when they mean|when it means)"},
    {"{convert}",
     "(?:treat|read|use|interpret|take|send|forward|pass|rename|map|move|convert|translate|change|"
     "rewrite|turn|replace|cast|parse|wrap|put|report)"},
    {"{into}", "(?:as|to|into|with|in|like)"},
    {"{means}",
     "(?:means|is really|should be|should become|must be|becomes|is now called|is now|is an alias "
     "(?:for|of)|is the same as|is the old name (?:for|of)|->)"},
    {"{absent}", "(?:missing|absent|unset|omitted|left out|not set|not given)"},
});

std::regex expand(std::string pattern) {
  for (const auto& [name, phrase] : kPhrases) boost::replace_all(pattern, name, phrase);
  const std::string scope =
      "(?: (?:in|from|on|for) (?:all |every |the )?(requests?|responses?|answers?|streams?))?";
  const std::string end =
      R"((?: before (?:forwarding|sending)(?: it| them)?)?(?=$|[;,:]|\.(?: |$)| and | so | but | then ))";
  return std::regex(pattern + scope + end, std::regex::icase);
}

struct Misread {};

class IntentReader {
 public:
  Mapping read(std::string text) {
    static const std::regex filler(R"((?:[\s;,:.]|(?:and|so|but|then|please|just|always)\b)*)",
                                   std::regex::icase);
    static const std::vector<Form> all = forms();
    for (std::smatch match; !text.empty();) {
      std::regex_search(text, match, filler, std::regex_constants::match_continuous);
      if ((text = match.suffix()).empty()) break;
      const auto form = std::ranges::find_if(all, [&](const Form& each) {
        return std::regex_search(text, match, each.pattern, std::regex_constants::match_continuous);
      });
      if (form == all.end()) throw Misread();
      const std::string scope = lower(match[match.size() - 1].str());
      if (!scope.empty()) of_answers_ = !scope.starts_with("request");
      form->act(*this, Match(match.begin() + 1, match.end()));
      text = match.suffix();
    }
    if (mapping_ == Mapping()) throw Misread();
    return mapping_;
  }

 private:
  struct Form {
    std::regex pattern;
    void (*act)(IntentReader&, const Match&);
  };

  static std::vector<Form> forms() {
    using R = IntentReader;
    using M = const Match&;
    const std::string wants =
        "(?:wants?|expects?|needs?|requires?|takes?|accepts?|understands?|knows?)";
    return {
        {expand("(?:if|when) {field} is {absent}"), [](R& r, M m) { r.mention(m[0], "", true); }},
        {expand(
             "(?:if|when) {client} (?:omits?|leaves? out|has no|have no|lacks?|sends? no) {field}"),
         [](R& r, M m) { r.mention(m[0], "", true); }},
        {expand("{client} {sends} {field} as {type}"), [](R& r, M m) { r.mention(m[0]); }},
        {expand("{client} {sends} {field} ?{instead} {field}"),
         [](R& r, M m) { r.rename(m[0], m[1]); }},
        {expand("{client} {sends} {field}(?: {value})??"),
         [](R& r, M m) { r.mention(m[0], m[1]); }},
        {expand("{engine} " + wants + " {field} (?:as|to be) {type}"),
         [](R& r, M m) { r.retype(m[0], m[1]); }},
        {expand("{engine} " + wants + " {field} ?{instead} {field}"),
         [](R& r, M m) { r.rename(m[1], m[0]); }},
        {expand("{engine} (?:rejects?|refuses?|chokes? on|(?:does|do) ?n.?t "
                "(?:know|support|accept|take)) {field}(?: {value})??"),
         [](R& r, M m) { r.mention(m[0], m[1]); }},
        {expand("{engine} {sends} {field} as {type}"),
         [](R& r, M m) { r.answers().mention(m[0]); }},
        {expand("{engine} {sends} {field} ?{instead} {field}"),
         [](R& r, M m) { r.answers().rename(m[0], m[1]); }},
        {expand("{engine} {sends} {field} {value} ?{instead} {value}"),
         [](R& r, M m) { r.answers().map(m[0], m[1], m[2]); }},
        {expand("{engine} {sends} {field}(?: {value})??"),
         [](R& r, M m) { r.answers().mention(m[0], m[1]); }},
        {expand(
             "(?:default {field} to|set {field} to) {value} (?:if|when) (?:it is |it's )?{absent}"),
         [](R& r, M m) { r.fill(m[0] + m[1], m[2]); }},
        {expand("(?:default {field} to|{field} (?:defaults|should default) to) {value}"),
         [](R& r, M m) { r.fill(m[0] + m[1], m[2]); }},
        {expand("(?:set it to|default to|use|assume|make it) {value}"),
         [](R& r, M m) { r.absent_ ? r.fill("it", m[0]) : r.rename("it", m[0]); }},
        {expand("(?:drop|remove|strip|delete|ignore|discard) {field}(?:, {field})?(?:, "
                "{field})?(?:,? and {field})?"),
         [](R& r, M m) {
           for (size_t i = 0; i < 4; ++i) {
             if (!m[i].empty()) r.add(Rule::kDrop, m[i]);
           }
         }},
        {expand("(?:{convert} {field} {into}|make {field}|{field} {means}) {type}"),
         [](R& r, M m) { r.retype(m[0] + m[1] + m[2], m[3]); }},
        {expand("(?:move|put|nest) {field} (?:under|inside) {field}"),
         [](R& r, M m) { r.rename(m[0], m[1] + "." + r.resolve(m[0])); }},
        {expand("(?:{convert} {field} {into}|call {field}|{field} {means}) {field}"),
         [](R& r, M m) { r.rename(m[0] + m[1] + m[2], m[3]); }},
        {expand("(?:{convert} {field} {value} {into}|{field} {value} {means}) {value}"),
         [](R& r, M m) { r.map(m[0] + m[2], m[1] + m[3], m[4]); }},
    };
  }

  IntentReader& answers() {
    of_answers_ = true;
    return *this;
  }

  static bool is_pronoun(const std::string& word) {
    return std::ranges::count(std::to_array({"it", "that", "this", "them"}), lower(word)) > 0;
  }

  std::string resolve(const std::string& word) const {
    const std::string& field = is_pronoun(word) ? subject_ : word;
    constexpr auto kVague = std::to_array(
        {"everything", "anything", "all", "requests", "request", "responses", "nothing"});
    if (!is_path(field) || std::ranges::count(kVague, lower(field)) > 0) throw Misread();
    return field;
  }

  void mention(const std::string& field, const std::string& value = "", bool absent = false) {
    subject_ = resolve(field);
    value_ = value;
    absent_ = absent;
  }

  static std::string as_json(const std::string& word) {
    return adapt::Tree().read(word, adapt::Side::kAnswer) ? word : json_string(word);
  }

  // Where OpenAI has a field that is named by its key alone.
  static std::string locate(const std::string& field, Hook hook) {
    const bool spoken = field == "role" || field == "content" || field == "reasoning_content";
    if (hook == Hook::kRequest) return spoken ? "messages.*." + field : field;
    if (spoken) return (hook == Hook::kEvent ? "choices.*.delta." : "choices.*.message.") + field;
    if (field == "finish_reason") return "choices.*." + field;
    return field == "prompt_tokens" || field == "completion_tokens" || field == "total_tokens"
               ? "usage." + field
               : field;
  }

  std::vector<Hook> hooks() const {
    return of_answers_ ? std::vector{Hook::kResponse, Hook::kEvent} : std::vector{Hook::kRequest};
  }

  void add(Rule::Op op, const std::string& field, const std::string& value = "",
           const std::string& other = "") {
    if (is_pronoun(field) && !value_.empty()) throw Misread();
    for (const Hook hook : hooks())
      mapping_[hook].push_back({op, locate(resolve(field), hook), other, value});
  }

  void fill(const std::string& field, const std::string& value) {
    add(Rule::kDefault, field, as_json(value));
  }

  void map(const std::string& field, const std::string& from, const std::string& to) {
    add(Rule::kMap, resolve(field),
        "{" + (from.starts_with('"') ? from : json_string(from)) + ":" + as_json(to) + "}");
  }

  void retype(const std::string& field, const std::string& word) {
    const std::string type = lower(word);
    if (type == "list" || type == "array") return add(Rule::kWrap, field, "[]", "0");
    add(type == "string" ? resolve(field).ends_with("content") ? Rule::kAsText : Rule::kAsString
        : type.starts_with("int")  ? Rule::kAsInteger
        : type.starts_with("bool") ? Rule::kAsBoolean
                                   : Rule::kAsNumber,
        field);
  }

  void rename(const std::string& from, const std::string& to) {
    if (!value_.empty() && (is_pronoun(from) || from == value_)) return map(subject_, value_, to);
    // Two words for a value, with no word of the field that has it.
    if (!adapt::value_synonyms(from).empty() && !adapt::value_synonyms(to).empty() &&
        from != "model" && from != "text")
      return map(to == "any" || to == "required" ? "tool_choice" : "role", from, to);
    if (adapt::find_finish_word(from) &&
        (to == "length" || (to == "stop" && adapt::field_synonyms(from).empty())))
      return answers().map("finish_reason", from, to);
    if (parse_number(to)) throw Misread();
    for (const Hook hook : hooks()) {
      const std::string target = locate(resolve(to), hook);
      std::string source = locate(resolve(from), hook);
      // A key alone is taken to be beside the one whose place it has.
      if (target != to && source.find('.') == std::string::npos)
        source.insert(0, target.substr(0, target.rfind('.') + 1));
      mapping_[hook].push_back({Rule::kMove, source, target});
    }
  }

  Mapping mapping_;
  bool of_answers_ = false;
  std::string subject_;  // What "it" is.
  std::string value_;    // The subject's, if one was named.
  bool absent_ = false;
};

}  // namespace

std::optional<Mapping> parse_intent(std::string_view sentence) try {
  if (sentence.size() > kMaxIntentBytes) return std::nullopt;
  static const std::regex quoted(R"((?:[`'"]|“|‘)([A-Za-z_][\w.*-]*)(?:[`'"]|”|’)(?!\s*[:\]}]))");
  static const std::regex spaces(R"(\s+)");
  const std::string plain = std::regex_replace(
      std::regex_replace(std::string(trim(sentence)), quoted, "$1"), spaces, " ");
  return parse_mapping(IntentReader().read(plain).text());
} catch (const Misread&) {
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

bool is_about_policy(std::string_view sentence) {
  static const std::regex words(
      R"(\b(rout(e|es|ed|ing)|admi(t|ts|ssion)|shed|prioriti[sz]e|queue[sd]?|replicas?|(auto)?scal(e|ing)|load.balanc\w*|least.loaded|latency|ttft|tpot|throughput|rate.limit\w*|throttle|gpus?|overloaded|p\d\d)\b)",
      std::regex::icase);
  const std::string text(sentence.substr(0, kMaxIntentBytes));
  return std::regex_search(text, words);
}

}  // namespace tokenyard::evolve
