#include "support/scenarios.h"

#include "model/load.h"

namespace tokenyard {

Deployment random_deployment(Random& random) {
  // Full, latent, windowed and recurrent layers; and a short sparse span, which requests outgrow.
  Model model = load_model(
      pick(random, {"llama-3.1-8b", "deepseek-v3.2", "gpt-oss-20b", "qwen3.5-397b-a17b"}));
  model.layers.resize(8);
  for (Layer& layer : model.layers) {
    if (auto& attention = layer.blocks[0].attention; attention && attention->top_k > 0)
      attention->top_k = 200;
  }
  const int dp = model.expert_count() > 0 ? pick(random, {1, 1, 2, 4}) : 1;
  Deployment deployment{std::make_shared<const Model>(model),
                        load_gpu("h200"),
                        {2, pick(random, {1, 1, 1, 2, 4}), dp, dp}};
  EngineConfig& engine = deployment.engine;
  engine = default_engine(pick(random, {EngineKind::kVllm, EngineKind::kVllm, EngineKind::kSglang,
                                        EngineKind::kTrtllm}),
                          model, deployment.gpu);
  engine.max_num_seqs = pick(random, {1, 5, 32});
  engine.max_num_batched_tokens = pick(random, {32, 200, 4096});
  engine.max_model_len = pick(random, {700, 100'000});
  engine.block_size = pick(random, {1, 16, 16, 64});
  engine.prefix_caching = random.uniform() < 0.85;
  engine.priority_scheduling = random.uniform() < 0.5;
  engine.speculation = {pick(random, {0, 0, 1, 5}), pick(random, {0.6, 1.0})};
  engine.overlap = random.uniform() < 0.3;
  Coefficients& c = deployment.coefficients;
  c.scheduled_ahead = pick(random, {0.0, 0.6, 1.0});
  c.poll_steps = pick(random, {0.0, 0.7, 12.0});
  c.host_sequence_us = pick(random, {1.0, 150.0});
  if (model.expert_count() > 0 && random.uniform() < 0.1) deployment.layout = {.dwdp = 2};
  const int64_t request_pages = plan_memory(deployment).pool.pages_for(400);
  engine.num_gpu_blocks = request_pages * pick(random, {2, 3, 6, 1000}) / KvPool::kPagesPerBlock;
  return deployment;
}

Workload random_workload(Random& random) {
  Workload workload = generated(70, pick(random, {2.0, 30.0, 300.0, 1e9}),
                                pick(random, {"256", "0..600", "lognormal(200,1)"}),
                                pick(random, {"64", "0..3", "0..300", "lognormal(80,1,max=900)"}));
  workload.burstiness = pick(random, {0.2, 1.0});
  workload.max_concurrency = pick(random, {0, 0, 1, 12});
  workload.prefix_hit_rate = pick(random, {0.0, 0.3, 0.7});
  workload.prefix_groups = pick(random, {1, 6});
  if (random.uniform() < 0.5) {
    workload.classes = {{.name = "chat", .objectives = {kSecond, 5 * kMillisecond}},
                        {.name = "batch", .priority = 1}};
  }
  workload.seed = random.bits();
  return workload;
}

}  // namespace tokenyard
