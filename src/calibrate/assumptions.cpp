#include "calibrate/assumptions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace tokenyard {
namespace {

constexpr std::string_view kInferenceX = "inferencex";
constexpr std::string_view kVendor = "vendor";
constexpr int kRoomyRequests = 16;

double env(const char* n, double d) {
  const char* v = getenv(n);
  return v ? atof(v) : d;
}

// Which runs queue for memory shows this: see docs/calibration.md.
bool has_fp8_cache(const Deployment& deployment) {
  const bool quantized = standard_format(deployment.model->weight_type()).bits < 16;
  const bool latent = std::ranges::any_of(deployment.model->distinct_blocks(), [](auto& kind) {
    return kind.first->attention && kind.first->attention->latent_dim > 0;
  });
  if (deployment.gpu.fp4_flops > 0) return quantized;
  if (deployment.model->weight_type() == NumberType::kMxfp4)
    return env("MX8", 0) && deployment.engine.kind == EngineKind::kTrtllm;
  return quantized && deployment.engine.kind == EngineKind::kTrtllm &&
         (!latent || (deployment.layout.dp > 1 && env("DP8", 1)));
}

// The run did take place, so its engine was given the memory that it needed.
void make_room(Deployment& deployment, Shape shape, int requests) {
  const auto tokens = std::llround(shape.input_tokens + shape.output_tokens);
  for (const double share : {0.95, 0.98}) {
    const MemoryPlan memory = plan_memory(deployment);
    if (memory.fits() && memory.pool.pages >= requests * memory.pool.pages_for(tokens)) return;
    deployment.engine.gpu_memory_utilization = share;
  }
}

void assume_pool(const std::string& harness, const Settings& given, const MeasuredRun& run,
                 Deployment& deployment) {
  EngineConfig& engine = deployment.engine;
  const bool is_public = harness == kInferenceX || harness == kVendor;
  const auto clients = static_cast<int>(run.workload.max_concurrency);
  const bool limits = given.has("max-num-seqs") || given.has("max-num-batched-tokens") ||
                      given.has("prefill-max-num-seqs") ||
                      given.has("prefill-max-num-batched-tokens");
  if (is_public && !given.has("kv-cache-dtype")) {
    engine.kv_cache_type = has_fp8_cache(deployment) ? NumberType::kFp8 : NumberType::kBf16;
  }
  if (is_public && !limits && clients > 0) {
    const int ranks =
        deployment.layout.dp * (deployment.role == Role::kPrefill ? 1 : run.fleet.replicas);
    const int longest = static_cast<int>(std::ceil(run.shape.input_tokens / 0.9));
    engine.max_num_seqs = static_cast<int>(ceil_div(clients, ranks));
    if (deployment.role == Role::kPrefill) engine.max_num_seqs = std::min(clients, 64);
    const bool one_prompt = harness == kVendor && engine.kind != EngineKind::kSglang;
    engine.max_num_batched_tokens =
        one_prompt
            ? static_cast<int>(std::max(
                  env("VMIN", 0), run.shape.input_tokens *
                                      env(engine.kind == EngineKind::kTrtllm ? "VT" : "VV", 1))) +
                  engine.max_num_seqs
            : std::max(engine.max_num_batched_tokens,
                       std::min(longest, 8192) + engine.max_num_seqs);
    if (engine.kind == EngineKind::kSglang) engine.max_num_batched_tokens = env("SG", 8192);
    if (harness == kInferenceX && engine.kind == EngineKind::kTrtllm)
      engine.max_num_batched_tokens = env("IT", 1) * engine.max_num_batched_tokens;
    if (deployment.role == Role::kDecode)
      engine.max_num_batched_tokens = std::max(2048, engine.max_num_seqs);
  }
  if (given.has("gpu-memory-utilization") || given.has("num-gpu-blocks-override")) return;
  make_room(
      deployment, run.shape,
      is_public ? std::min(engine.max_num_seqs, static_cast<int>(env("ROOM", kRoomyRequests))) : 1);
}

}  // namespace

void assume_flags(RunRecord& record) {
  Settings& settings = record.settings;
  const auto assume = [&](const char* name, const std::string& value) {
    if (!settings.has(name)) settings.set(name, {{value}, record.source});
  };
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
