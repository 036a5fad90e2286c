#include "launch/benchmark.h"

#include <algorithm>
#include <cmath>

#include "launch/replay.h"

namespace tokenyard {
namespace {

// Requests that are all alike, which vLLM's synthetic data sets can make.
struct Shape {
  int prefix_tokens = 0;
  int own_tokens = 0;
  int output_tokens = 0;
};

std::optional<Shape> find_shape(const Workload& workload) {
  if (workload.trace || workload.arrival_sigma) return std::nullopt;
  RequestStream stream(workload);
  const std::optional<Request> first = stream.next();
  if (!first) return std::nullopt;
  while (const auto request = stream.next()) {
    if (request->input_tokens != first->input_tokens ||
        request->output_tokens != first->output_tokens) {
      return std::nullopt;
    }
  }
  const int prefix = std::lround(workload.prefix_hit_rate * first->input_tokens);
  const Shape shape{prefix, first->input_tokens - prefix, first->output_tokens};
  // A tokenizer may take one token of the prompt for itself.
  if (shape.own_tokens < 2 || shape.output_tokens < 1) return std::nullopt;
  return shape;
}

// A benchmark has one set of objectives, so classes get the strictest of theirs.
Objectives strictest(const Workload& workload) {
  Objectives objectives;
  for (const RequestClass& each : workload.classes) {
    objectives.ttft_ns = std::min(objectives.ttft_ns, each.objectives.ttft_ns);
    objectives.tpot_ns = std::min(objectives.tpot_ns, each.objectives.tpot_ns);
  }
  return objectives;
}

std::string goodput(const Workload& workload, const char* ttft_name, const char* tpot_name) {
  const Objectives objectives = strictest(workload);
  std::vector<std::string> terms;
  const auto add = [&](const char* name, Nanos limit_ns) {
    if (limit_ns != kNever) terms.push_back(fmt::format("{}:{}", name, to_millis(limit_ns)));
  };
  add(ttft_name, objectives.ttft_ns);
  add(tpot_name, objectives.tpot_ns);
  return join(terms, " ");
}

// NumPy takes no more bits.
uint32_t seed_of(const Workload& workload) { return static_cast<uint32_t>(workload.seed); }

std::vector<std::string> omissions(const Workload& workload) {
  std::vector<std::string> left_out;
  if (workload.classes.size() > 1) {
    left_out.emplace_back("each class's own priority and objectives (goodput takes the strictest)");
  }
  if (workload.trace && std::ranges::any_of(workload.trace->requests, [](const Request& request) {
        return request.tenant != 0 || request.adapter != 0 || request.session != 0;
      })) {
    left_out.emplace_back("tenants, adapters and sessions");
  }
  return left_out;
}

void start_vllm_bench(const Workload& workload, const Weights& weights, Script& script) {
  script.note("It needs vLLM installed, but no GPU.");
  script.words(R"(vllm bench serve --backend openai --base-url "$URL" --model "$MODEL")");
  script.flag("--served-model-name", weights.served_name);
  script.flag("--seed", seed_of(workload));
  script.words("--ignore-eos --percentile-metrics ttft,tpot,itl,e2el --metric-percentiles 90,99");
  if (strictest(workload).any()) script.words("--goodput " + goodput(workload, "ttft", "tpot"));
  if (workload.max_concurrency > 0) script.flag("--max-concurrency", workload.max_concurrency);
}

void add_synthetic(const Workload& workload, const Shape& shape, Script& script) {
  int64_t requests = workload.num_requests;
  if (shape.prefix_tokens > 0 && workload.prefix_groups > 1) {
    requests = ceil_div(requests, workload.prefix_groups) * workload.prefix_groups;
    if (requests != workload.num_requests) {
      script.note(
          fmt::format("The plan's {} requests are rounded up, since each prefix gets as many.",
                      workload.num_requests));
    }
    script.flag("--dataset-name", "prefix_repetition");
    script.flag("--prefix-repetition-num-prefixes", workload.prefix_groups);
    script.flag("--prefix-repetition-prefix-len", shape.prefix_tokens);
    script.flag("--prefix-repetition-suffix-len", shape.own_tokens);
    script.flag("--prefix-repetition-output-len", shape.output_tokens);
  } else {
    // The prefix comes on top of the input length.
    script.flag("--dataset-name", "random");
    script.flag("--random-prefix-len", shape.prefix_tokens);
    script.flag("--random-input-len", shape.own_tokens);
    script.flag("--random-output-len", shape.output_tokens);
    script.flag("--random-range-ratio", 0);
  }
  script.flag("--num-prompts", requests);
  const auto rate = workload.mean_rate();
  script.flag("--request-rate", rate.value_or(INFINITY));
  if (rate) script.flag("--burstiness", workload.burstiness);
}

void add_timed_trace(const Replay& replay, Script& script) {
  script.words(R"(--dataset-name timed_trace --dataset-path "$requests" --self-timed)");
  script.flag("--timed-trace-chunk-hash-size", replay.chunk_tokens);
  script.flag("--timed-trace-sec-multiplier", 0.001);
  script.flag("--num-prompts", replay.requests);
}

void add_aiperf(const Workload& workload, const Weights& weights, const Replay& replay,
                Script& script) {
  script.note(
      "It needs the Python package aiperf: vllm bench serve would send token ids, which "
      "SGLang's router refuses. AIPerf's inter-token latency is the plan's TPOT.");
  script.words(R"(aiperf profile --endpoint-type completions --streaming --url "$URL")");
  script.flag("--model", weights.served_name);
  script.words(R"(--tokenizer "$MODEL")");
  script.flag("--random-seed", seed_of(workload));
  script.flag("--extra-inputs", "ignore_eos:true");
  script.words("--no-gpu-telemetry");  // It would look for exporters on ports of its own choosing.
  if (strictest(workload).any())
    script.flag("--goodput", goodput(workload, "time_to_first_token", "inter_token_latency"));
  script.words(R"(--custom-dataset-type mooncake_trace --input-file "$requests" --fixed-schedule)");
  script.flag("--isl-block-size", replay.chunk_tokens);
  if (workload.max_concurrency > 0) script.flag("--concurrency", workload.max_concurrency);
}

}  // namespace

std::vector<LaunchFile> benchmark_files(const Workload& workload, const Site& site,
                                        const Weights& weights) {
  Script script(
      "Sends the workload that was planned for. Restart the servers before a second run, "
      "which would find the first one's prompts cached.");
  script.variable("URL", fmt::format("http://127.0.0.1:{}", kFrontPort),
                  site.has_router ? "Of the router." : "Of the server.");
  if (weights.source.empty()) {
    script.required("MODEL", "set it to a checkpoint with the tokenizer of " + weights.served_name);
  } else {
    script.variable("MODEL", shell_word(weights.source), "Only its tokenizer is read.");
  }

  std::vector<LaunchFile> files = {{"benchmark.sh"}};
  std::vector<std::string> left_out = omissions(workload);
  if (const auto shape = find_shape(workload)) {
    start_vllm_bench(workload, weights, script);
    add_synthetic(workload, *shape, script);
    if (workload.mean_rate()) left_out.emplace_back("the very arrival times, which are drawn anew");
  } else {
    Replay replay = write_replay(workload);
    script.note(
        "requests.jsonl has the simulated requests: their times, lengths and shared prefixes.");
    script.line(R"(requests=$(dirname "$0")/requests.jsonl)");
    if (site.has_router && site.pools[0].pool.deployment.engine.kind == EngineKind::kSglang) {
      add_aiperf(workload, weights, replay, script);
    } else {
      start_vllm_bench(workload, weights, script);
      add_timed_trace(replay, script);
      const bool shares = workload.shares_prefixes();
      if (shares && site.has_router) {
        left_out.emplace_back(
            "prompts as text (they go as token ids, which a router's cache-aware policy may not "
            "match)");
      }
    }
    left_out.insert(left_out.end(), replay.notes.begin(), replay.notes.end());
    files.push_back({"requests.jsonl", std::move(replay.lines)});
  }
  if (!left_out.empty()) script.note("Not reproduced: " + join(left_out, "; ") + ".");
  files.front().text = script.text();
  return files;
}

}  // namespace tokenyard
