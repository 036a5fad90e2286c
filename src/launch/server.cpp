#include "launch/server.h"

#include "launch/support.h"

namespace tokenyard {
namespace {

void declare_port(const Server& server, Script& script) {
  if (!server.shares_node()) {
    script.variable("PORT", std::to_string(server.site.has_router ? kFirstServerPort : kFrontPort),
                    "Of the OpenAI API.");
    return;
  }
  const int gpus = server.placement.gpus;
  script.variable("FIRST_GPU", std::to_string(server.placement.first_gpu),
                  fmt::format("Where on its node this server's GPUs start; it takes {}.", gpus));
  script.variable("PORT", fmt::format("$(({} + {} * FIRST_GPU))", kFirstServerPort, kPortsPerGpu),
                  "Of the OpenAI API.");
  script.line(fmt::format(
      "export {0}=${{{0}:-{1}}}",
      is_amd(server.deployment.gpu) ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES",
      gpus == 1 ? "$FIRST_GPU"
                : fmt::format(R"($(seq -s, "$FIRST_GPU" $((FIRST_GPU + {}))))", gpus - 1)));
}

void note_departures(const Server& server, Script& script) {
  const EngineConfig& engine = server.engine;
  const auto block_size = server.block_size();
  if (block_size != engine.block_size) {
    script.note(fmt::format("The plan has KV blocks of {} tokens, but {}.", engine.block_size,
                            block_size ? "the kernels for latent attention need 64"
                                       : "the engine must fit them to the recurrent states"));
  }
  if (engine.max_model_len > server.deployment.model->max_length) {
    script.note(
        fmt::format("The engine will refuse a length above the model's own limit of {} "
                    "until you extend the model's positions.",
                    server.deployment.model->max_length));
  }
  if (server.drafter() != Drafter::kNone) {
    script.note(
        fmt::format("The plan takes a draft token to be accepted with a chance of {}. That "
                    "depends on the text, and a benchmark's is random.",
                    engine.speculation.acceptance));
  }
  if (server.layout.dp > 1 && engine.exchange == Exchange::kAuto) {
    script.note("The plan takes the fastest all-to-all for each step; a server has fewer choices.");
  }
}

}  // namespace

Server::Server(const Site& its_site, const Placement& its_placement, const Weights& its_weights)
    : site(its_site),
      placement(its_placement),
      weights(its_weights),
      deployment(placement.pool.deployment),
      layout(deployment.layout),
      engine(deployment.engine),
      memory(plan_memory(deployment)) {}

Script Server::start_script() const {
  Script script(fmt::format("Starts one {}server of {}: {} on {}. The plan has {}.",
                            site.is_pooled() ? placement.name + " " : "", weights.served_name,
                            layout.describe(), deployment.gpu.name, placement.servers));
  weights.declare(script);
  if (drafter() == Drafter::kEagle3) {
    script.required("DRAFT_MODEL", "set it to an EAGLE-3 head for " + weights.served_name);
  }
  site.declare_bind(script);
  declare_port(*this, script);
  note_departures(*this, script);
  return script;
}

void Server::declare_nodes(Script& script) const {
  script.note(fmt::format(
      "Run it on each of {} nodes, with NODE_RANK from 0 to {}. Node 0 takes the requests.",
      placement.nodes, placement.nodes - 1));
  script.variable("NODE_RANK", "0", "This node's number.");
  script.variable("HEAD_ADDR", "", "Of node 0, which alone may leave it out.");
  script.variable("HEAD_PORT", "29500", "Where the nodes meet.");
  script.line(R"(if [[ $NODE_RANK == 0 ]]; then HEAD_ADDR=${HEAD_ADDR:-$(hostname)}; fi
: "${HEAD_ADDR:?set it to the address of node 0}")");
}

bool Server::shares_node() const {
  return site.has_router && placement.gpus < deployment.gpu.gpus_per_node;
}

Drafter Server::drafter() const {
  if (engine.speculation.draft_tokens == 0) return Drafter::kNone;
  if (engine.speculation.draft_layers == 0) return Drafter::kNgram;
  return weights.has_mtp ? Drafter::kMtp : Drafter::kEagle3;
}

Exchange Server::exchange() const {
  if (layout.dp == 1) return Exchange::kAuto;
  if (engine.exchange != Exchange::kAuto) return engine.exchange;
  // Within a node the default needs no further library. Only SGLang's is slow across linked nodes.
  const Gpu& gpu = deployment.gpu;
  const int near = engine.kind == EngineKind::kSglang ? gpu.gpus_per_node : gpu.linked_gpus;
  if (engine.kind == EngineKind::kTrtllm || !has_all_to_all(deployment) ||
      (layout.stage_gpus() <= near && !overlaps(deployment))) {
    return Exchange::kAuto;
  }
  if (deployment.role == Role::kPrefill) return Exchange::kHighThroughput;
  // SGLang prefills in steps of their own, for which it switches kernels.
  const int tokens =
      engine.mixes_prefill() ? step_tokens_per_gpu(deployment) : decode_tokens_per_gpu(deployment);
  if (tokens <= kMostLowLatencyTokens) return Exchange::kLowLatency;
  // The high-throughput kernels rule out CUDA graphs, which decoding needs.
  return overlaps(deployment) ? Exchange::kHighThroughput : Exchange::kAuto;
}

std::optional<int> Server::block_size() const {
  if (has_recurrence(*deployment.model)) return std::nullopt;
  return engine_block_size(deployment);
}

bool Server::computes_in_bf16() const {
  return deployment.model->embedding.format.type == NumberType::kBf16;
}

}  // namespace tokenyard
