#include "calibrate/assumptions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace tokenyard {
namespace {

constexpr std::string_view kInferenceX = "inferencex";
constexpr std::string_view kVendor = "vendor";
constexpr std::string_view kMixingRelease =
    "0.5.6";  // Of SGLang: its clients do not come in waves.
constexpr double kCrowded = 0.85;
constexpr double kMostMemory = 0.98;
constexpr int kPrefillSequences = 64;
constexpr int kLeastStepTokens = 1024;
constexpr int kUsualStepTokens = 8192;

// Which runs queue for memory shows this: see docs/calibration.md.
bool has_fp8_cache(const Deployment& deployment) {
  const WeightFormat format = standard_format(deployment.model->weight_type());
  if (deployment.gpu.fp4_flops > 0) return format.bits < 16;
  return format.quantized_activations && deployment.engine.kind == EngineKind::kTrtllm;
}

// Most of these runs decode faster than the same fleets do in pools, where nothing is drafted.
bool drafts(const std::string& harness, const Deployment& deployment) {
  const EngineConfig& engine = deployment.engine;
  return harness == kInferenceX && engine.kind == EngineKind::kTrtllm &&
         deployment.role == Role::kBoth && engine.version != kUnrecordedVersion &&
         deployment.model->has_draft_head;
}

// There is room for every client. A vendor's step takes one prompt, and InferenceX's 8,192 tokens.
void assume_limits(const std::string& harness, const MeasuredRun& run, Deployment& deployment) {
  EngineConfig& engine = deployment.engine;
  const int64_t clients = run.workload.max_concurrency;
  const int ranks = deployment.layout.dp * run.fleet.replicas;
  engine.max_num_seqs = static_cast<int>(deployment.role == Role::kPrefill
                                             ? std::min<int64_t>(clients, kPrefillSequences)
                                             : ceil_div(clients, ranks));
  const bool one_prompt = harness == kVendor && engine.kind != EngineKind::kSglang;
  const int prompts = one_prompt
                          ? std::max(static_cast<int>(run.shape.input_tokens), kLeastStepTokens)
                          : kUsualStepTokens;
  engine.max_num_batched_tokens =
      engine.max_num_seqs + (deployment.role == Role::kDecode ? kLeastStepTokens : prompts);
}

// Whatever the profile, so that a run means the same before and after a fit.
bool has_room(Deployment deployment, Shape shape, int sequences) {
  deployment.coefficients = {};
  const MemoryPlan memory = plan_memory(deployment);
  const auto tokens = std::llround(shape.input_tokens + shape.output_tokens);
  return memory.fits() && memory.pool.pages >= sequences * memory.pool.pages_for(tokens);
}

// The run did take place, so its engine was given the memory that it needed.
void make_room(Deployment& deployment, Shape shape) {
  const bool crowded =
      plan_memory(deployment).weight_bytes > kCrowded * deployment.gpu.memory_bytes;
  if (crowded || !has_room(deployment, shape, 1))
    deployment.engine.gpu_memory_utilization = kMostMemory;
}

void assume_pool(const std::string& harness, const Settings& given, const MeasuredRun& run,
                 Deployment& deployment) {
  EngineConfig& engine = deployment.engine;
  const bool is_public = harness == kInferenceX || harness == kVendor;
  const bool limits = given.has("max-num-seqs") || given.has("max-num-batched-tokens") ||
                      given.has("prefill-max-num-seqs") ||
                      given.has("prefill-max-num-batched-tokens");
  if (is_public && !given.has("kv-cache-dtype")) {
    engine.kv_cache_type = has_fp8_cache(deployment) ? NumberType::kFp8 : NumberType::kBf16;
  }
  if (is_public && !limits && run.workload.max_concurrency > 0)
    assume_limits(harness, run, deployment);
  if (!given.has("draft-tokens") && drafts(harness, deployment)) {
    engine.speculation.draft_tokens = 1;
    if (!has_room(deployment, run.shape, engine.max_num_seqs)) engine.speculation.draft_tokens = 0;
  }
  if (harness == kVendor && !given.has("enable-mixed-chunk")) {
    engine.mixed_chunks = engine.version.starts_with(kMixingRelease);
  }
  if (given.has("gpu-memory-utilization") || given.has("num-gpu-blocks-override")) return;
  make_room(deployment, run.shape);
}

}  // namespace

void assume_flags(RunRecord& record) {
  Settings& settings = record.settings;
  const auto assume = [&](const char* name, const std::string& value) {
    if (!settings.has(name)) settings.set(name, {{value}, record.source});
  };
  if (record.harness == "splitwise") {
    // One batch, whose prompts are prefilled together, whatever the model's own limit on length.
    assume("num-prompts", settings.text("max-concurrency").value_or("1"));
    assume("max-num-seqs", settings.text("max-concurrency").value_or("1"));
    assume("max-num-batched-tokens", "32768");
    assume("max-model-len", "32768");
  }
  if (const auto clients = settings.integer("max-concurrency", 1, 10'000'000);
      clients && !record.trace) {
    assume("num-prompts", std::to_string(*clients * kRequestsPerClient));
  }
  if (record.harness != kInferenceX) return;
  if (!settings.has("prefill-replicas")) assume("engine-version", std::string(kUnrecordedVersion));
  for (const char* name : {"input-len", "output-len"}) {
    const auto tokens = parse_integer(settings.text(name).value_or(""));
    if (!tokens || *tokens > kMaxRequestTokens) continue;
    settings.set(name, {{fmt::format("{}..{}", std::max<int64_t>(*tokens * 4 / 5, 1), *tokens)},
                        settings.origin(name)});
  }
}

void assume_engine(const std::string& harness, const Settings& given, MeasuredRun& run) {
  if (find_fault(run.fleet.deployment.layout, *run.fleet.deployment.model)) return;
  assume_pool(harness, given, run, run.fleet.deployment);
  if (!run.fleet.prefill) return;
  Deployment& prefill = run.fleet.prefill->deployment;
  if (find_fault(prefill.layout, *prefill.model)) return;
  assume_pool(harness, given, run, prefill);
  prefill.engine.kv_cache_type = run.fleet.deployment.engine.kv_cache_type;
}

}  // namespace tokenyard
