#include "design/intent.h"

#include <fmt/core.h>

#include "base/text.h"

namespace tokenyard::design {
namespace {

constexpr int kMostRequirements = 4;
constexpr size_t kLongestIntent = 2000;

constexpr const char* kIntentInstructions =
    "Turn a goal for an LLM service into JSON: the one metric to improve, and the limits that the "
    "goal states, if any. e2el is a whole request's latency, ttft the time to its first token, "
    "tpot the time per later token. slo_attainment is the share of requests on time.";

// A small model learns the form from examples, and cannot be trusted to convert units.
constexpr std::pair<const char*, const char*> kIntentExamples[] = {
    {"Spend the fewest GPU hours while 95% of requests are on time",
     R"({"improve":"gpu_hours","limits":[{"metric":"slo_attainment","value":95,"unit":"percent"}]})"},
    {"Make the median first token fast", R"({"improve":"median_ttft_ms","limits":[]})"},
    {"Cut the average time per token, with p90 latency below 30 seconds",
     R"({"improve":"mean_tpot_ms","limits":[{"metric":"p90_e2el_ms","value":30,"unit":"seconds"}]})"}};

double bound_of(const lab::Json& limit, const Metric& metric) {
  const double value = limit["value"];
  if (metric.is_share()) return value > 1 ? value / 100 : value;
  if (!metric.name.ends_with("_ms")) return value;
  return value * (limit["unit"] == "seconds" ? 1000 : limit["unit"] == "minutes" ? 60'000 : 1);
}

}  // namespace

Goal goal_of_intent(const std::string& intent, std::span<const RequestClass> classes,
                    lab::Chat& chat) {
  using lab::Json;
  if (trim(intent).empty() || intent.size() > kLongestIntent)
    throw Error(fmt::format("--intent takes from 1 to {} bytes", kLongestIntent),
                "say the goal in a sentence");
  lab::Conversation conversation(kIntentInstructions, kIntentExamples[0].first);
  for (size_t i = 0; i < std::size(kIntentExamples); ++i) {
    conversation.add(kIntentExamples[i].second,
                     i + 1 < std::size(kIntentExamples) ? kIntentExamples[i + 1].first : intent);
  }
  const Json metric = lab::one_of(metric_names(classes));
  const Json limit =
      lab::object_of({{"metric", metric},
                      {"value", lab::typed("number")},
                      {"unit", lab::one_of({"ms", "seconds", "minutes", "percent", "other"})}});
  const auto reply = chat.ask(
      "intent", conversation,
      lab::object_of({{"improve", metric}, {"limits", lab::list_of(limit, kMostRequirements)}}));
  if (!reply)
    throw Error("the budget does not cover reading the intent", "raise --max-tokens or --max-time");

  Goal goal{Metric::parse((*reply)["improve"].get<std::string>(), classes)};
  for (const Json& each : (*reply)["limits"]) {
    const Metric bounded = Metric::parse(each["metric"].get<std::string>(), classes);
    const Requirement wanted{bounded, !bounded.higher_is_better(), bound_of(each, bounded)};
    try {
      goal.requirements.push_back(Requirement::parse(wanted.describe(), classes));
    } catch (const Error& error) {
      throw Error(fmt::format("the model misread --intent: {}", error.what()),
                  "use --minimize and --require");
    }
  }
  return goal;
}

}  // namespace tokenyard::design
