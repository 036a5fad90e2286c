#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/text.h"
#include "cli/fleet_flags.h"
#include "model/load.h"
#include "onnx/onnx.h"

namespace tokenyard {
namespace {

constexpr int kMaxParallel = 1024;
constexpr int kMaxBatch = 1 << 20;

// "2.5" prices every GPU, and "h100=2.5" one.
void apply_price(const std::string& item, const std::string& origin, const std::vector<Gpu*>& gpus,
                 bool must_apply) {
  const size_t equals = item.rfind('=');
  const auto price = parse_number(equals == std::string::npos ? item : item.substr(equals + 1));
  if (!price || *price <= 0 || *price > 1e6) {
    throw Error(fmt::format("{}: {} is not a price", origin, quote(item)),
                "give dollars for a GPU-hour: 2.5, or h100=2.5");
  }
  const std::string name = equals == std::string::npos ? "" : item.substr(0, equals);
  bool used = false;
  for (Gpu* gpu : gpus) {
    const bool named = name == gpu->id || fold_name(name) == fold_name(gpu->name) ||
                       (name == "cpu" && gpu->is_cpu()) ||
                       (gpu->measured && is_gpu_preset(name) && is_gpu_preset(gpu->name) &&
                        load_gpu(name).id == load_gpu(gpu->name).id);
    if (!name.empty() && !named) continue;
    gpu->price_per_hour = *price;
    used = true;
  }
  if (!used && must_apply)
    throw Error(fmt::format("{}: {} is not in use", origin, quote(name)), "name it in --gpu too");
}

Speculation read_speculation(const Settings& settings) {
  Speculation speculation;
  speculation.draft_tokens = settings.integer("draft-tokens", 0, 64).value_or(0);
  speculation.acceptance =
      settings.number("acceptance-rate", 0, 1).value_or(speculation.acceptance);
  speculation.draft_layers =
      settings.integer("draft-layers", 0, 256).value_or(speculation.draft_layers);
  for (const char* name : {"acceptance-rate", "draft-layers"}) {
    if (!settings.has(name) || settings.has("draft-tokens")) continue;
    throw Error(settings.origin(name) + " has no drafts to apply to", "add --draft-tokens 3");
  }
  return speculation;
}

void read_expert_settings(const Settings& settings, EngineConfig& engine) {
  engine.exchange =
      static_cast<Exchange>(settings.choice("all-to-all", exchange_names()).value_or(0));
  engine.overlap = settings.boolean("overlap").value_or(false);
  engine.redundant_experts = settings.integer("redundant-experts", 0, 4096).value_or(0);
  engine.balance_experts =
      settings.boolean("balance-experts").value_or(engine.redundant_experts > 0);
  if (engine.redundant_experts > 0 && !engine.balance_experts) {
    throw Error("--redundant-experts are placed by balancing", "leave out --no-balance-experts");
  }
}

EngineConfig read_engine(const Settings& settings, const Model& model, const Gpu& gpu) {
  const auto kind = static_cast<EngineKind>(settings.choice("engine", engine_names()).value_or(0));
  EngineConfig engine = default_engine(kind, model, gpu);
  const auto seqs = settings.integer("max-num-seqs", 1, kMaxBatch);
  const auto tokens = settings.integer("max-num-batched-tokens", 1, kMaxBatch);
  if (seqs && tokens && *seqs > *tokens) {
    throw Error(fmt::format("{} {} is more than {} {}", settings.origin("max-num-seqs"), *seqs,
                            settings.origin("max-num-batched-tokens"), *tokens),
                "each running sequence takes a token of every step's budget");
  }
  engine.max_num_batched_tokens =
      tokens.value_or(std::max<int64_t>(engine.max_num_batched_tokens, seqs.value_or(0)));
  engine.max_num_seqs = seqs.value_or(std::min(engine.max_num_seqs, engine.max_num_batched_tokens));
  engine.max_model_len =
      settings.integer("max-model-len", 1, kMaxRequestTokens).value_or(model.max_length);
  engine.block_size = settings.integer("block-size", 1, 1024).value_or(engine.block_size);
  if (!std::has_single_bit<unsigned>(engine.block_size)) {
    throw Error(fmt::format("{}: {} is not a power of two", settings.origin("block-size"),
                            engine.block_size),
                "engines use 16, 32, 64 or 128");
  }
  engine.gpu_memory_utilization =
      settings.number("gpu-memory-utilization", 0.01, 1).value_or(engine.gpu_memory_utilization);
  engine.num_gpu_blocks = settings.integer("num-gpu-blocks-override", 1, INT32_MAX);
  engine.kv_cache_type = read_kv_cache_type(settings, model);
  engine.prefix_caching = settings.boolean("enable-prefix-caching").value_or(true);
  engine.priority_scheduling =
      settings.choice("scheduling-policy", std::vector<std::string>{"fcfs", "priority"}) == 1;
  engine.mixed_chunks = settings.boolean("enable-mixed-chunk").value_or(false);
  engine.version = settings.text("engine-version").value_or("");
  engine.speculation = read_speculation(settings);
  if (engine.speculation.width() > engine.max_num_batched_tokens) {
    throw Error(fmt::format("a step of {} tokens cannot verify {} drafts",
                            engine.max_num_batched_tokens, engine.speculation.draft_tokens),
                "raise --max-num-batched-tokens above --draft-tokens");
  }
  read_expert_settings(settings, engine);
  return engine;
}

}  // namespace

std::shared_ptr<const Model> read_model(const Settings& settings, Console& console) {
  const auto source = settings.text("model");
  if (!source)
    throw Error("no model is given", "try --model llama-3.1-70b, or see `tokenyard list`");
  if (is_onnx(*source)) {
    throw Error(quote(*source) + " is an ONNX file, which only inspect and export take",
                "give the model's Hugging Face id, folder, config.json or GGUF file");
  }
  auto model = std::make_shared<const Model>(
      load_model(*source, settings.parsed("quantization", parse_quantization)));
  console.notes(model->notes);
  if (settings.integer("max-model-len", 1, kMaxRequestTokens) > model->max_length) {
    console.note(
        fmt::format("--max-model-len is above the model's own limit of {}", model->max_length));
  }
  return model;
}

std::vector<Gpu> load_gpus(const Settings& settings) {
  std::vector<Gpu> gpus;
  for (const std::string& item : settings.items("gpu")) {
    for (const std::string& source : item == "all" ? gpu_preset_names() : std::vector{item}) {
      const Gpu gpu = load_gpu(source);
      if (std::ranges::count(gpus, gpu.id, &Gpu::id) == 0) gpus.push_back(gpu);
    }
  }
  return gpus;
}

void apply_prices(const Settings& settings, const std::vector<Gpu*>& gpus, bool must_apply) {
  for (const std::string& item : settings.items("gpu-price"))
    apply_price(item, settings.origin("gpu-price"), gpus, must_apply);
}

std::vector<Gpu> read_gpus(const Settings& settings) {
  std::vector<Gpu> gpus = load_gpus(settings);
  std::vector<Gpu*> all;
  all.reserve(gpus.size());
  for (Gpu& gpu : gpus) all.push_back(&gpu);
  apply_prices(settings, all, true);
  return gpus;
}

std::vector<Policy> read_policies(const Settings& settings) {
  std::vector<Policy> policies;
  std::vector<std::string> items;
  for (const std::string& value : settings.list("policy")) {
    std::ranges::move(split_policies(value), std::back_inserter(items));
  }
  for (const std::string& item : items) {
    for (const Policy& policy :
         item == "all" ? built_in_policies() : std::vector{parse_policy(item)}) {
      if (std::ranges::count(policies, policy.describe(), &Policy::describe) == 0)
        policies.push_back(policy);
    }
  }
  if (policies.empty()) policies.push_back(plain_policy());
  return policies;
}

NumberType read_kv_cache_type(const Settings& settings, const Model& model) {
  return settings.parsed("kv-cache-dtype", parse_kv_cache_type).value_or(model.kv_cache_type);
}

LayoutFilter read_layout_filter(const Settings& settings) {
  const auto size = [&](const char* name) {
    return std::optional<int>(settings.integer(name, 1, kMaxParallel));
  };
  return {size("tp"), size("pp"),   size("dp"),
          size("ep"), size("dwdp"), settings.boolean("enable-expert-parallel")};
}

std::shared_ptr<const Profile> read_profile(const Settings& settings) {
  return load_profile(settings.text("profile").value_or("shipped"));
}

Settings prefill_settings(const Settings& settings) {
  Settings own = settings;
  for (const std::vector<std::string>& names : std::vector<std::vector<std::string>>{
           {"tp", "pp", "dp", "ep", "dwdp", "enable-expert-parallel"},
           {"max-num-seqs", "max-num-batched-tokens"},
           {"overlap"}}) {
    const auto given = [&](const std::string& name) { return settings.has("prefill-" + name); };
    if (std::ranges::none_of(names, given)) continue;
    for (const std::string& name : names) {
      own.erase(name);
      if (given(name)) own.set(name, settings.entries().at("prefill-" + name));
    }
  }
  return own;
}

bool asks_for_pools(const Settings& settings) {
  return std::ranges::any_of(pool_flags().flags,
                             [&](const Flag& flag) { return settings.has(flag.name); });
}

Fleet read_fleet(const Settings& settings, const std::shared_ptr<const Model>& model,
                 const Gpu& gpu, const std::shared_ptr<const Profile>& profile) {
  const auto read_deployment = [&](const Settings& own) {
    Deployment deployment{model, gpu, read_layout_filter(own).simplest(*model),
                          read_engine(own, *model, gpu)};
    if (profile) apply_profile(profile, deployment);
    return deployment;
  };
  const auto seconds = [&](const char* name, Nanos fallback_ns) {
    return from_seconds(settings.number(name, 0.001, 1e7).value_or(to_seconds(fallback_ns)));
  };
  Fleet fleet{read_deployment(settings)};
  if (asks_for_pools(settings)) {
    const auto replicas = settings.integer("prefill-replicas", 1, Fleet::kMaxGpus);
    fleet.set_prefill(
        {read_deployment(prefill_settings(settings)), static_cast<int>(replicas.value_or(1))});
  }
  fleet.replicas = settings.integer("replicas", 1, Fleet::kMaxGpus).value_or(1);
  fleet.routers = settings.integer("routers", 1, 1024).value_or(1);
  fleet.scrape_interval_ns = seconds("scrape-interval", fleet.scrape_interval_ns);
  fleet.router.policy = read_policies(settings).front();
  fleet.router.max_held =
      settings.integer("max-held", 1, 10'000'000).value_or(fleet.router.max_held);
  fleet.router.max_hold_ns = seconds("max-hold", fleet.router.max_hold_ns);
  return fleet;
}

void note_idle_flags(const Settings& settings, const Deployment& deployment, bool ranks,
                     bool groups, Console& console) {
  for (const char* name : {"all-to-all", "overlap", "prefill-overlap"}) {
    if (!ranks && settings.has(name))
      console.note(settings.origin(name) + " has no effect without experts and --dp");
  }
  for (const char* name : {"balance-experts", "redundant-experts"}) {
    if (!groups && settings.has(name))
      console.note(settings.origin(name) + " has no effect without experts and --ep");
  }
  for (const std::string& tag : tags_of(deployment)) {
    if (!tag.starts_with("release=")) continue;
    if (!deployment.profile->coefficients.contains(tag)) {
      console.note("the profile has no factors for " + printable(tag) +
                   ", so those of the engine alone are used");
    } else if (tag.ends_with("-dev")) {
      console.note("--engine-version has no number, so it is taken for a development build");
    }
  }
}

bool spread_dense_ranks(Fleet& fleet) {
  if (fleet.deployment.model->expert_count() > 0) return false;
  const int engines = fleet.engines();
  fleet.replicas *= std::exchange(fleet.deployment.layout.dp, 1);
  if (fleet.prefill)
    fleet.prefill->replicas *= std::exchange(fleet.prefill->deployment.layout.dp, 1);
  return fleet.engines() > engines;
}

Fleet read_one_fleet(const Settings& settings, Console& console) {
  const auto model = read_model(settings, console);
  const std::vector<Gpu> gpus = read_gpus(settings);
  if (gpus.size() != 1) {
    throw Error(fmt::format("a fleet has one GPU type, and {} are given", gpus.size()),
                gpus.empty() ? "try --gpu h100, or see `tokenyard list`" : "plan compares several");
  }
  Fleet fleet = read_fleet(settings, model, gpus.front(), read_profile(settings));

  if (spread_dense_ranks(fleet)) {
    console.note(fmt::format("the model is dense, so --dp gives independent replicas, {} in all",
                             fleet.engines()));
  }
  const auto any_pool = [&](int Layout::*size) {
    return std::ranges::any_of(fleet.pools(),
                               [&](const Pool& pool) { return pool.deployment.layout.*size > 1; });
  };
  note_idle_flags(settings, fleet.deployment, any_pool(&Layout::dp), any_pool(&Layout::ep),
                  console);
  check_fleet(fleet);
  return fleet;
}

}  // namespace tokenyard
