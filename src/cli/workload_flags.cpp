#include "cli/workload_flags.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "cli/common_flags.h"

namespace tokenyard {
namespace {

using enum Flag::Kind;

void read_lengths(const Settings& settings, Workload& workload, Console& console) {
  const auto path = settings.text("trace");
  if (!path) {
    if (settings.has("columns")) throw Error("--columns has no trace to map", "add --trace FILE");
    workload.input_lengths =
        settings.parsed("input-len", Lengths::parse).value_or(workload.input_lengths);
    workload.output_lengths =
        settings.parsed("output-len", Lengths::parse).value_or(workload.output_lengths);
    if (!settings.has("input-len") && !settings.has("class"))
      console.note("prompts have 1024 tokens; set --input-len or --trace");
    if (!settings.has("output-len") && !settings.has("class"))
      console.note("outputs have 128 tokens; set --output-len or --trace");
    return;
  }
  for (const char* name : {"input-len", "output-len"}) {
    if (!settings.has(name)) continue;
    throw Error(settings.origin(name) + " and --trace both give lengths", "keep one of them");
  }
  workload.trace =
      std::make_shared<const Trace>(read_trace(*path, settings.text("columns").value_or("")));
  console.notes(workload.trace->notes);
}

void read_arrivals(const Settings& settings, Workload& workload, Console& console) {
  // vLLM's way to say "all at once".
  if (fold_name(settings.text("request-rate").value_or("")) == "inf") {
    workload.request_rate = HUGE_VAL;
  } else {
    workload.request_rate = settings.number("request-rate", 1e-6, 1e9);
  }
  workload.burstiness = settings.number("burstiness", 0.001, 1e9).value_or(workload.burstiness);
  workload.arrival_sigma = settings.number("arrival-sigma", 0, 5);
  workload.time_scale = settings.number("time-scale", 1e-9, 1e9).value_or(workload.time_scale);
  workload.max_concurrency = settings.integer("max-concurrency", 1, 10'000'000).value_or(0);
  if (!workload.trace && !workload.request_rate && !workload.load &&
      workload.max_concurrency == 0 && !settings.has("total-gpus")) {
    console.note("all requests arrive at once; set --request-rate or --max-concurrency");
  }
}

}  // namespace

std::vector<RequestClass> read_classes(const Settings& settings, const Trace* trace) {
  const auto objective = [&](const char* name) {
    const auto millis = settings.number(name, 1e-6, 1e12);
    return millis ? from_millis(*millis) : kNever;
  };
  const Objectives objectives{objective("ttft"), objective("tpot")};
  std::vector<RequestClass> classes = settings.each_value(
      "class", [&](const std::string& text) { return parse_request_class(text, objectives); });
  if (classes.empty() && trace) {
    for (const std::string& name : trace->class_names)
      classes.push_back({.name = name, .objectives = objectives});
  }
  if (classes.empty()) classes.push_back({.objectives = objectives});
  return classes;
}

FlagGroup workload_flags() {
  return {"Workload",
          {{"trace",
            "FILE",
            "A request log: CSV or JSON lines, plain or gzip; - is standard input",
            kValue,
            {},
            true},
           {"columns", "MAP", "For a log of another format: time=ts:ms,input=prompt,output=answer"},
           {"input-len",
            "TOKENS",
            "1000, 800..1200, lognormal(1000,0.8) or a mixture [1024]",
            kValue,
            {"random-input-len"}},
           {"output-len", "TOKENS", "Likewise [128]", kValue, {"random-output-len"}},
           {"request-rate", "PER_SECOND", "Generate arrivals [the trace's, else all at once]"},
           {"burstiness", "X", "The gamma shape of the gaps; below 1 is burstier [1: Poisson]"},
           {"arrival-sigma", "X", "Log-normal gaps with this sigma instead"},
           {"time-scale", "X", "2 puts arrivals twice as far apart [1]"},
           {"max-concurrency", "N", "Clients, each of which waits for its answer [no limit]"},
           {"num-prompts", "N", "How many requests [the whole trace, else 1000]"},
           {"prefix-hit-rate", "X", "The share of prompt tokens that are a shared prefix [0]"},
           {"prefix-groups", "N", "How many different shared prefixes there are [1]"},
           {"seed", "N", "For everything that involves chance [0]"}}};
}

FlagGroup objective_flags() {
  return {"Objectives",
          {{"ttft", "MS", "The longest time to the first token"},
           {"tpot", "MS", "The longest mean time between a request's later tokens"},
           {"class",
            "SPEC",
            "A request class: chat:share=0.8:ttft=500:tpot=50:priority=0",
            kList,
            {"classes"}}}};
}

Workload read_workload(const Settings& settings, Console& console,
                       std::shared_ptr<const Trace> trace, std::shared_ptr<const LoadCurve> load) {
  Workload workload{.trace = std::move(trace), .load = std::move(load)};
  if (!workload.trace) read_lengths(settings, workload, console);
  if (workload.trace) workload.num_requests = std::ssize(workload.trace->requests);
  if (workload.load) workload.num_requests = kMaxRequests;
  read_arrivals(settings, workload, console);
  workload.num_requests =
      settings.integer("num-prompts", 0, kMaxRequests).value_or(workload.num_requests);
  workload.prefix_hit_rate = settings.number("prefix-hit-rate", 0, 1).value_or(0);
  workload.prefix_groups = settings.integer("prefix-groups", 1, kMaxPrefixGroups).value_or(1);
  workload.classes = read_classes(settings, workload.trace.get());
  workload.seed = settings.integer("seed", 0, INT64_MAX).value_or(0);
  workload.check();
  console.notes(workload.notes());
  return workload;
}

std::vector<std::string> workload_arguments(const Workload& workload, const Settings& given) {
  Settings settings = given;
  const auto set = [&](const char* name, const auto& value) {
    settings.set(name, {{fmt::to_string(value)}});
  };
  if (workload.request_rate) set("request-rate", *workload.request_rate);
  if (workload.time_scale != 1 || given.has("time-scale")) set("time-scale", workload.time_scale);
  if (!workload.trace || workload.num_requests != std::ssize(workload.trace->requests) ||
      given.has("num-prompts")) {
    set("num-prompts", workload.num_requests);
  }
  return to_arguments(settings, {workload_flags(), objective_flags()});
}

}  // namespace tokenyard
