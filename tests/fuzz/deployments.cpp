// The readers of what a deployment is made of: a model, a GPU and a profile.

#include "fuzz/deployments.h"

#include <cmath>
#include <memory>
#include <utility>

#include "cost/cost_model.h"
#include "cost/profile.h"
#include "fuzz/target.h"
#include "model/load.h"
#include "model/quantize.h"
#include "sim/simulate.h"

namespace tokenyard {
namespace {

bool is_amount(double value) { return std::isfinite(value) && value >= 0; }

void exercise_layout(Deployment deployment, Layout layout) {
  if (find_fault(layout, *deployment.model)) return;
  deployment.layout = layout;
  const MemoryPlan memory = plan_memory(deployment);
  TY_CHECK(is_amount(memory.weight_bytes) && is_amount(memory.activation_bytes));
  TY_CHECK(memory.pool.tokens() >= 0 && memory.pool.pages_for(deployment.model->max_length) >= 0);

  std::vector<Batch> ranks(layout.dp);
  ranks[0].add_decodes(8, deployment.model->max_length, memory.pool.span);
  ranks[0].add_chunk(0, 512, true, memory.pool.span);
  const StepCost step = CostModel(deployment).step(ranks);
  TY_CHECK(step.duration_ns > 0 && is_amount(step.parts.total()));

  if (!memory.fits()) return;
  simulate({deployment},
           {.input_lengths = Lengths(40), .output_lengths = Lengths(4), .num_requests = 2});
}

void exercise_deployment(std::shared_ptr<const Model> model, const Gpu& gpu,
                         std::shared_ptr<const Profile> profile) {
  Deployment deployment{std::move(model), gpu};
  deployment.engine = default_engine(EngineKind::kVllm, *deployment.model, gpu);
  if (profile) apply_profile(std::move(profile), deployment);
  exercise_layout(deployment, {});
  const bool sparse = deployment.model->expert_count() > 0;
  exercise_layout(deployment, {.tp = 2, .pp = 2, .dp = sparse ? 2 : 1, .ep = sparse ? 4 : 1});
}

const Gpu& usual_gpu() {
  static const Gpu gpu = load_gpu("h100");
  return gpu;
}

// Small, and with every kind of block.
std::shared_ptr<const Model> usual_model() {
  static const auto model = std::make_shared<const Model>(
      parse_model_config(checkout_files({"tests/fuzz/seeds/model/hybrid.json"})[0], "hybrid"));
  return model;
}

void fuzz_model(std::string_view bytes, const TempDir& /*dir*/) {
  exercise_model(parse_model_config(bytes, "config.json"));
}

void fuzz_gpu(std::string_view bytes, const TempDir& dir) {
  exercise_deployment(usual_model(), load_gpu(dir.write("gpu.toml", bytes)), nullptr);
}

void fuzz_profile(std::string_view bytes, const TempDir& dir) {
  const auto profile = load_profile(dir.write("profile.json", bytes));
  TY_CHECK(!to_json(*profile).empty());
  exercise_deployment(usual_model(), usual_gpu(), profile);
}

const FuzzRegistration kModel({"model", fuzz_model, {"src/model"}});
const FuzzRegistration kGpu({"gpu", fuzz_gpu, {"src/hardware"}});
const FuzzRegistration kProfile({"profile",
                                 fuzz_profile,
                                 {"src/cost/profile_file.cpp", "presets/profile.json"}});

}  // namespace

void exercise_model(Model model) {
  TY_CHECK(model.active_parameters() > 0 && model.active_parameters() <= model.parameters());
  TY_CHECK(is_amount(model.weight_bytes()) && is_amount(model.state_bytes_per_sequence()));
  TY_CHECK(is_amount(model.kv_bytes_per_token(model.kv_cache_type)));
  exercise_deployment(std::make_shared<const Model>(model), usual_gpu(), nullptr);
  requantize(model, NumberType::kNvfp4);
  TY_CHECK(is_amount(model.weight_bytes()));
}

}  // namespace tokenyard
