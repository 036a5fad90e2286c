#include "cli/lab_flags.h"

#include "cli/common_flags.h"
#include "io/environment.h"

namespace tokenyard {

FlagGroup endpoint_flags(std::vector<Flag> own) {
  own.insert(own.begin(),
             {{"llm-url", "URL", "An OpenAI-compatible endpoint"},
              {"llm-model", "NAME", "Its model [the only one that it lists]"},
              {"llm-context", "N", "Tokens that the model takes, with its reply [32768]"},
              {"llm-timeout", "SECONDS", "For one reply [600]"}});
  own.push_back({"max-tokens", "N", "In and out, for all of them [2000000]"});
  return {"Agents (the key is $TOKENYARD_LLM_KEY, or $OPENAI_API_KEY)", std::move(own)};
}

FlagGroup language_model_flags() {
  return endpoint_flags({{"contexts", "N", "Researchers that work independently [1]"},
                         {"max-steps", "N", "Of each [40]"}});
}

lab::Budget read_budget(const Settings& settings) {
  lab::Budget budget{settings.integer("max-experiments", 0, 10'000'000).value_or(300),
                     settings.integer("max-tokens", 0, INT64_MAX / 2).value_or(2'000'000)};
  if (const auto seconds = settings.number("max-time", 0, 1e8))
    budget.deadline = lab::Budget::Clock::now() + std::chrono::nanoseconds(from_seconds(*seconds));
  return budget;
}

std::optional<lab::Endpoint> read_endpoint(const Settings& settings, Console& console) {
  const auto url = settings.text("llm-url");
  if (!url) {
    const std::vector<std::string> idle = to_arguments(settings, {language_model_flags()});
    if (!idle.empty()) console.note(idle.front() + " has no effect without --llm-url");
    return std::nullopt;
  }
  lab::Endpoint endpoint{
      *url, settings.text("llm-model").value_or(""),
      environment("TOKENYARD_LLM_KEY").value_or(environment("OPENAI_API_KEY").value_or(""))};
  endpoint.context_tokens =
      settings.integer("llm-context", 1024, 100'000'000).value_or(endpoint.context_tokens);
  if (const auto seconds = settings.number("llm-timeout", 0.001, 1e6))
    endpoint.timeout_ns = from_seconds(*seconds);
  endpoint.seed = settings.integer("seed", 0, INT64_MAX).value_or(0);
  lab::reach(endpoint);
  return endpoint;
}

}  // namespace tokenyard
