#include "launch/server.h"
#include "launch/support.h"

namespace tokenyard {
namespace {

// Plain keys, and then sections. The values are our own words and numbers, and need no quotes.
struct Yaml {
  template <typename Value>
  void set(std::string_view key, const Value& value) {
    text += fmt::format("{:{}}{}: {}\n", "", indent, key, value);
  }
  void open(std::string_view section) {
    text += fmt::format("{}:\n", section);
    indent = 2;
  }

  std::string text;
  int indent = 0;
};

const char* trtllm_cache_type(const Server& server) {
  switch (server.engine.kv_cache_type) {
    case NumberType::kFp8: return "fp8";
    case NumberType::kNvfp4: return "nvfp4";
    default: return "auto";
  }
}

// TensorRT-LLM's batch is one micro-batch of one rank.
int64_t batch_size(const Server& server) {
  return ceil_div(server.engine.max_num_seqs, server.layout.pp);
}

void add_cache(const Server& server, Script& script, Yaml& yaml) {
  // Its fraction is of what weights and activations leave.
  const MemoryPlan& memory = server.memory;
  const double free_bytes =
      server.deployment.gpu.memory_bytes - memory.weight_bytes - memory.activation_bytes;
  yaml.open("kv_cache_config");
  yaml.set("free_gpu_memory_fraction", fmt::format("{:.3f}", memory.kv_bytes() / free_bytes));
  yaml.set("dtype", trtllm_cache_type(server));
  if (const auto block_size = server.block_size()) yaml.set("tokens_per_block", *block_size);
  if (server.engine.num_gpu_blocks) yaml.set("max_tokens", memory.pool.tokens());
  yaml.set("enable_block_reuse", server.engine.prefix_caching);
  if (cache_bytes(server.engine.kv_cache_type) >= 2 &&
      server.deployment.model->weight_type() != NumberType::kBf16) {
    script.note("The plan has a 16-bit KV cache, but a checkpoint that asks for fp8 will get it.");
  }
}

void add_dwdp(const Server& server, Script& script, Yaml& yaml) {
  const int size = server.layout.dwdp;
  const int held = server.deployment.model->expert_count() / size;
  yaml.open("moe_config");
  yaml.set("backend", "CUTEDSL");
  yaml.open("dwdp_config");
  yaml.set("dwdp_size", size);
  yaml.set("num_groups", 1);
  yaml.set("num_experts_per_worker", held);
  yaml.set("num_prefetch_experts", held);

  script.note(fmt::format("Each GPU is a server. Start the {} of a group together.", size));
  if (server.shares_node() && server.deployment.gpu.gpus_per_node % size == 0) {
    script.variable("DWDP_RANK", fmt::format("$((FIRST_GPU % {}))", size), "In its group.");
    script.variable("HEAD_ADDR", "127.0.0.1", "The node of the group's rank 0.");
    script.variable("HEAD_PORT", fmt::format("$((29600 + FIRST_GPU / {}))", size),
                    "Where the group meets.");
  } else {
    script.required("DWDP_RANK", fmt::format("set it to the rank in its group, 0 to {}", size - 1));
    script.required("HEAD_ADDR", "set it to the node of rank 0 of this group");
    script.variable("HEAD_PORT", "29600", "Where the group meets; one for each group on a node.");
  }
  script.line("export TRTLLM_DWDP_RANK=$DWDP_RANK");
  script.line("export TRTLLM_DWDP_MASTER_ADDR=$HEAD_ADDR TRTLLM_DWDP_MASTER_PORT=$HEAD_PORT");
}

void add_experts(const Server& server, Script& script, Yaml& yaml) {
  if (server.layout.dwdp > 1) add_dwdp(server, script, yaml);
  if (balances(server.deployment)) {
    const int slots = server.deployment.model->expert_count() + server.engine.redundant_experts;
    yaml.open("moe_config");
    yaml.set("load_balancer", fmt::format("{{num_slots: {}, layer_updates_per_iter: 1}}", slots));
  }
  constexpr const char* kMethods[] = {"", "DEEPEPLOWLATENCY", "DEEPEP", "ALLGATHER"};
  if (const Exchange exchange = server.exchange(); exchange != Exchange::kAuto)
    script.environment("TRTLLM_FORCE_COMM_METHOD", kMethods[static_cast<size_t>(exchange)]);
}

// It comes last in the file, so that the script can add the draft model to it.
void add_drafts(const Server& server, Yaml& yaml) {
  const Drafter drafter = server.drafter();
  if (drafter == Drafter::kNone) return;
  yaml.open("speculative_config");
  yaml.set("decoding_type",
           drafter == Drafter::kNgram ? "NGram" : (drafter == Drafter::kMtp ? "MTP" : "Eagle3"));
  yaml.set("max_draft_len", server.engine.speculation.draft_tokens);
}

// Settings from the environment go into a private copy of the file.
void locate_config(const Server& server, Script& script) {
  const std::string file = fmt::format(R"sh("$(dirname "$0")/{}.yaml")sh", server.placement.name);
  const bool has_head = server.drafter() == Drafter::kEagle3;
  if (!has_head && !server.site.is_pooled()) return script.line("config=" + file);
  script.line(fmt::format("config=$(mktemp)\ncat {} >\"$config\"", file));
  if (has_head) {
    script.line(R"(quote="'"
printf "  speculative_model: '%s'\n" "${DRAFT_MODEL//$quote/$quote$quote}" >>"$config")");
  }
  if (server.site.is_pooled()) {
    Site::declare_key(script);
    script.line(R"(echo "$key" >>"$config")");
  }
}

Yaml configure(const Server& server, Script& script) {
  const Role role = server.deployment.role;
  Yaml yaml;
  yaml.set("enable_attention_dp", server.layout.dp > 1);
  yaml.set("enable_chunked_prefill", true);
  if (role == Role::kPrefill || server.drafter() == Drafter::kNgram)
    yaml.set("disable_overlap_scheduler", true);
  if (role == Role::kPrefill) {
    yaml.set("cuda_graph_config", "null");
  } else {
    yaml.open("cuda_graph_config");
    yaml.set("max_batch_size", batch_size(server));
    yaml.set("enable_padding", true);
  }
  add_cache(server, script, yaml);
  if (server.engine.priority_scheduling) {
    script.note("TensorRT-LLM serves higher priorities first; the plan's classes count downwards.");
    yaml.open("scheduler_config");
    yaml.set("waiting_queue_policy", "priority");
  }
  if (server.site.is_pooled()) {
    yaml.open("cache_transceiver_config");
    yaml.set("backend", "DEFAULT");
  }
  add_experts(server, script, yaml);
  add_drafts(server, yaml);
  return yaml;
}

}  // namespace

std::vector<LaunchFile> trtllm_files(const Server& server) {
  const Placement& placement = server.placement;
  const Layout& layout = server.layout;
  Script script = server.start_script();
  locate_config(server, script);
  if (placement.nodes > 1) {
    script.note("Run it as one MPI rank for each GPU. The first node takes the requests:");
    script.note(fmt::format("srun --mpi=pmix --nodes {} --ntasks-per-node {} ./{}.sh",
                            placement.nodes, placement.gpus / placement.nodes, placement.name));
  }
  script.words(fmt::format(R"({}trtllm-serve "$MODEL")",
                           placement.nodes > 1 ? "trtllm-llmapi-launch " : ""));
  if (!server.weights.revision.empty()) script.flag("--hf_revision", server.weights.revision);
  script.flag("--served_model_name", server.weights.served_name);
  script.words(R"(--host "$BIND" --port "$PORT")");
  // Its TP is every GPU of a stage; with attention DP, each is a rank.
  script.flag("--tp_size", layout.stage_gpus());
  if (layout.pp > 1) script.flag("--pp_size", layout.pp);
  if (server.deployment.model->expert_count() > 0 && layout.dwdp == 1)
    script.flag("--ep_size", layout.ep);
  if (placement.nodes > 1) script.flag("--gpus_per_node", placement.gpus / placement.nodes);
  script.flag("--max_batch_size", batch_size(server));
  script.flag("--max_num_tokens", server.engine.max_num_batched_tokens);
  script.flag("--max_seq_len", server.engine.max_model_len);
  if (server.site.is_pooled()) {
    script.flag("--server_role",
                server.deployment.role == Role::kPrefill ? "CONTEXT" : "GENERATION");
  }
  script.words(R"(--config "$config")");
  const Yaml yaml = configure(server, script);
  return {{placement.name + ".sh", script.text()}, {placement.name + ".yaml", yaml.text}};
}

}  // namespace tokenyard
