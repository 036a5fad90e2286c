#include "cli/fleet_flags.h"

#include <fmt/format.h>

#include "cli/common_flags.h"

namespace tokenyard {
namespace {

using enum Flag::Kind;

void write_pool(const Pool& pool, const std::string& prefix, Settings& settings) {
  const Layout& layout = pool.deployment.layout;
  const auto set = [&](const char* name, int value, bool needed = true) {
    settings.erase(prefix + name);
    if (needed) settings.set(prefix + name, {{std::to_string(value)}});
  };
  set("tp", layout.tp, layout.dwdp == 1);
  set("pp", layout.pp, layout.pp > 1);
  set("dp", layout.dp, layout.dp > 1);
  set("ep", layout.ep, layout.dp > 1 || layout.ep > 1);
  set("dwdp", layout.dwdp, layout.dwdp > 1);
  set("max-num-seqs", pool.deployment.engine.max_num_seqs);
  set("max-num-batched-tokens", pool.deployment.engine.max_num_batched_tokens);
  set("replicas", pool.replicas);
}

}  // namespace

Flag profile_flag() {
  return {"profile", "FILE", "Coefficients that `tokenyard calibrate` wrote [shipped]",
          kValue,    {},     true};
}

FlagGroup model_flags() {
  return {
      "Model and GPU",
      {{"model",
        "MODEL",
        "A preset, Hugging Face id, folder, config.json or GGUF file",
        kValue,
        {},
        true},
       {"quantization", "TYPE", "bf16, fp8, nvfp4, mxfp4, int8 or int4 [the checkpoint's]"},
       {"kv-cache-dtype", "TYPE", "auto, bf16 or fp8 [auto: the checkpoint's]"},
       {"gpu", "GPU", "A preset or a TOML file; plan and inspect take several", kList, {}, true},
       {"gpu-price", "USD", "For a GPU-hour: 2.5, or h100=2.5 [the preset's]", kList},
       profile_flag()}};
}

FlagGroup engine_flags() {
  return {
      "Engine (plan and inspect search what is not given)",
      {{"engine", "NAME", "vllm, sglang or trtllm [vllm]"},
       {"engine-version", "X.Y", "For that release's own overheads [the mean of those measured]"},
       {"tp", "N", "GPUs that split each matrix [1]", kValue, {"tensor-parallel-size"}},
       {"pp", "N", "Pipeline stages [1]", kValue, {"pipeline-parallel-size"}},
       {"dp",
        "N",
        "Ranks with their own requests that share the experts [1]",
        kValue,
        {"data-parallel-size"}},
       {"ep",
        "N",
        "Groups that the experts are dealt out to [tp × dp with --dp, else 1]",
        kValue,
        {"expert-parallel-size"}},
       {"enable-expert-parallel", "", "The same as --ep with tp × dp", kSwitch},
       {"dwdp", "N", "Independent GPUs that pull each other's experts ahead of need [1]"},
       {"max-num-seqs", "N", "Running sequences on a rank [the engine's]"},
       {"max-num-batched-tokens",
        "N",
        "Tokens in a step, and so in a prefill chunk [the engine's]",
        kValue,
        {"chunk-size", "chunked-prefill-size"}},
       {"max-model-len", "N", "Longer requests fail [the model's]"},
       {"gpu-memory-utilization", "X", "The share of GPU memory to use [0.9; sglang 0.85]"},
       {"block-size", "N", "Tokens in a KV block [16]"},
       {"num-gpu-blocks-override", "N", "KV blocks on a rank [what memory allows]"},
       {"enable-prefix-caching", "", "On by default; --no-enable-prefix-caching turns it off",
        kSwitch},
       {"enable-mixed-chunk", "", "Have sglang add prompts to decoding steps, as the others do",
        kSwitch},
       {"scheduling-policy", "NAME",
        "fcfs, or priority to honour the router's priorities [fcfs]"}}};
}

FlagGroup technique_flags() {
  return {
      "Wide expert parallelism and speculative decoding",
      {{"all-to-all", "MODE", "low-latency, high-throughput or all-gather [auto: the fastest]"},
       {"overlap",
        "",
        "Compute half a step while the other half's tokens travel",
        kSwitch,
        {"enable-dbo"}},
       {"balance-experts", "", "Deal experts out by popularity", kSwitch, {"enable-eplb"}},
       {"redundant-experts",
        "N",
        "Balance, with N more copies of popular experts a layer [0]",
        kValue,
        {"num-redundant-experts"}},
       {"draft-tokens",
        "N",
        "Tokens drafted for each step to verify [0]",
        kValue,
        {"num-speculative-tokens"}},
       {"acceptance-rate", "X", "The chance of a draft token, once those before it stand [0.8]"},
       {"draft-layers", "N", "The draft head's size in the model's layers; 0 for n-grams [1]"}}};
}

FlagGroup pool_flags() {
  return {"Prefill pool (any of these makes --replicas the decode pool)",
          {{"prefill-replicas", "N", "Replicas that only prefill [1; plan searches]"},
           {"prefill-tp", "N", "Their layout [the decode pool's, unless one of these is given]"},
           {"prefill-pp", "N", "Likewise"},
           {"prefill-dp", "N", "Likewise"},
           {"prefill-ep", "N", "Likewise"},
           {"prefill-dwdp", "N", "Likewise"},
           {"prefill-max-num-seqs", "N", "Their limits [the decode pool's, unless one is given]"},
           {"prefill-max-num-batched-tokens", "N", "Likewise"},
           {"prefill-overlap", "", "Or --no-prefill-overlap [as --overlap]", kSwitch}}};
}

std::vector<FlagGroup> fleet_flags() {
  return {model_flags(), engine_flags(), technique_flags(), pool_flags(), routing_flags()};
}

FlagGroup routing_flags() {
  return {"Routing",
          {{"replicas", "N", "Copies of the deployment [1; plan searches]"},
           {"policy",
            "POLICY",
            "A name from `tokenyard list`, or a .c or .wasm file; simulate compares several, or "
            "all [adaptive; least-loaded for plan, one replica or pools]",
            kList,
            {},
            true},
           {"routers", "N", "Routers that each see a share of the traffic [1]"},
           {"scrape-interval", "SECONDS", "Between a router's readings of engine metrics [1]"},
           {"max-held", "N",
            "Held requests, as urgent or more, at which a router refuses one [100000]"},
           {"max-hold", "SECONDS", "How long a router holds a request before it fails [3600]"}}};
}

std::vector<std::string> fleet_arguments(const Fleet& fleet, const Settings& given) {
  const Deployment& deployment = fleet.deployment;
  Settings settings = given;
  const auto set = [&](const char* name, const auto& value) {
    settings.set(name, {{fmt::to_string(value)}});
  };
  set("gpu", deployment.gpu.id);
  if (given.has("gpu-price")) set("gpu-price", deployment.gpu.price_per_hour);
  settings.erase("enable-expert-parallel");
  write_pool({deployment, fleet.replicas}, "", settings);
  for (const Flag& flag : pool_flags().flags) settings.erase(flag.name);
  if (fleet.prefill) write_pool(*fleet.prefill, "prefill-", settings);
  if (deployment.engine.overlap) set("overlap", true);
  if (fleet.prefill && fleet.prefill->deployment.engine.overlap != deployment.engine.overlap) {
    set("prefill-overlap", fleet.prefill->deployment.engine.overlap);
  }
  set("policy", fleet.router.policy.describe());
  return to_arguments(settings, fleet_flags());
}

}  // namespace tokenyard
