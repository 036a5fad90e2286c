#include "calibrate/kernel_timings.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "cost/attention_cost.h"
#include "cost/expert_cost.h"
#include "cost/profile.h"
#include "io/settings.h"
#include "io/table.h"

namespace tokenyard {
namespace {

using Pricing = std::function<double(const Coefficients&)>;

constexpr double kTimedSkew = 1.9;  // What fits best to routing by a power law of exponent 1.01.
constexpr int kLatentDim = 512;     // Timings of latent attention have DeepSeek's head sizes.
constexpr int kRopeDim = 64;
constexpr int kLatentHeadDim = 128;
constexpr int kWidestHead = 1 << 16;
constexpr int kLargestBatch = 1 << 16;

// Turns the table's current row into a call of the cost model's own formula for that kernel.
class KernelReader {
 public:
  explicit KernelReader(const std::string& path)
      : table_(path, {"kernel", "gpu", "engine", "type", "latency_ms", "tokens", "batch", "inputs",
                      "outputs", "heads", "kv_heads", "head_dim", "window", "experts", "top_k",
                      "tp", "ep"}) {}

  KernelTimings read() {
    KernelTimings timings;
    while (table_.next()) {
      if (timings.kernels.size() == KernelTimings::kMaxRows) {
        throw Error(fmt::format("{} has more than the limit of {} rows", table_.name(),
                                KernelTimings::kMaxRows),
                    "a sample will do");
      }
      const std::string kernel = text("kernel");
      const auto deployment =
          setting(kernel.starts_with("attention") || kernel.starts_with("latent"));
      Observation& observation =
          timings.observations.emplace_back(Observation{tags_of(*deployment), {latency_s()}});
      if (text("engine").empty())
        std::erase(observation.tags, "engine=" + deployment->engine.name());
      observation.predict = [price = pricing(kernel, deployment)](const Coefficients& c,
                                                                  bool /*rough*/) {
        return Observation::Times{price(c)};
      };
      timings.kernels.push_back(kernel);
    }
    if (timings.kernels.empty()) throw Error(table_.name() + " has no timings", "check the file");
    return timings;
  }

 private:
  using Setting = std::shared_ptr<const Deployment>;

  std::string text(const char* name) {
    const auto column = table_.find(name);
    return column ? std::string(table_.text(*column)) : "";
  }
  int size(const char* name, int most = 1 << 30) {
    return static_cast<int>(table_.integer(table_.require(name), 1, most));
  }
  int size_or(const char* name, int fallback) { return text(name).empty() ? fallback : size(name); }

  double latency_s() {
    const auto column = table_.require("latency_ms");
    const double millis = table_.number(column);
    if (millis >= 1e-6 && millis < 1e10) return millis / 1000;
    throw table_.cell_error(column, "is not a time", "give milliseconds from 1e-6 to 1e10");
  }

  // Our names of types, and "fp8-blocks".
  WeightFormat format() {
    const std::string type = text("type");
    try {
      if (type == "fp8-blocks") return {NumberType::kFp8, 8 + 32.0 / (128 * 128), true};
      return standard_format(parse_quantization(type.empty() ? "bf16" : type));
    } catch (const Error& error) {
      throw error.at(table_.place());
    }
  }

  Setting setting(bool type_is_cache) {
    const NumberType cache = type_is_cache ? format().type : NumberType::kBf16;
    Setting& shared = settings_[{text("gpu"), text("engine"), cache}];
    if (shared) return shared;
    Settings engine;
    if (!text("engine").empty())
      engine.set("engine", {{text("engine")}, table_.place() + ": engine"});
    Deployment deployment{.engine = {.kind = static_cast<EngineKind>(
                                         engine.choice("engine", engine_names()).value_or(0)),
                                     .kv_cache_type = cache}};
    try {
      deployment.gpu = load_gpu(text("gpu"));
    } catch (const Error& error) {
      throw error.at(table_.place());
    }
    return shared = std::make_shared<const Deployment>(deployment);
  }

  Pricing pricing(const std::string& kernel, const Setting& setting) {
    static const std::vector<std::string> kinds = {
        "gemm",           "experts",    "attention-decode", "attention-prefill", "latent-decode",
        "latent-prefill", "all-reduce", "all-gather",       "low-latency",       "high-throughput"};
    if (std::ranges::count(kinds, kernel) == 0)
      throw table_.cell_error(table_.require("kernel"), "is not a kind of kernel",
                              suggest(kernel, kinds));
    if (kernel == "gemm") return gemm(setting->gpu);
    if (kernel == "experts") return experts(setting->gpu);
    if (kernel.ends_with("decode") || kernel.ends_with("prefill"))
      return attention(kernel, setting);
    return collective(kernel, setting);
  }

  Pricing gemm(const Gpu& gpu) {
    const Gemm part =
        fuse({{"", size("inputs"), size("outputs"), Split::kOutputs, 0, format()}}, 1, gpu).front();
    return [part, rows = size("tokens")](const Coefficients& c) {
      return gemm_seconds(part, rows, c);
    };
  }

  // The busiest group's, under skewed routing.
  Pricing experts(const Gpu& gpu) {
    const Matrix up{"", size("inputs"), size("outputs"), Split::kOutputs, 0, format()};
    const Matrix down{"", up.outputs, up.inputs, Split::kInputs, 0, up.format};
    const int count = size("experts");
    const int top_k = size("top_k", count);
    const Gemm expert = fuse_expert({count, top_k, {up, up, down}}, size_or("tp", 1), gpu);
    const GroupLoad load =
        ExpertLoad(count, top_k, size_or("ep", 1), kTimedSkew).spread(size("tokens")).busiest;
    return [expert, load](const Coefficients& c) { return grouped_gemm_seconds(expert, load, c); };
  }

  Pricing attention(const std::string& kernel, const Setting& setting) {
    const Attention layer = kernel.starts_with("latent")
                                ? Attention{size("heads"),  1,          kLatentHeadDim + kRopeDim,
                                            kLatentHeadDim, kLatentDim, kRopeDim}
                                : Attention{size("heads"),
                                            size("kv_heads"),
                                            size("head_dim", kWidestHead),
                                            size("head_dim"),
                                            0,
                                            0,
                                            size_or("window", 0)};
    const int tokens = size("tokens", 1 << 24);
    const int sequences = size("batch", std::min(kLargestBatch, INT32_MAX / tokens));
    Batch batch;
    if (kernel.ends_with("decode")) batch.add_decodes(sequences, tokens, layer.window);
    while (batch.sequences() < sequences) batch.add_chunk(0, tokens, true, layer.window);
    return [=](const Coefficients& c) {
      Deployment deployment = *setting;
      deployment.coefficients = c;
      AttentionCost cost;
      cost.add(layer, 1, deployment);
      return cost.steady_seconds(batch) +
             cost.context_seconds(batch.context_tokens, batch.near_context_tokens);
    };
  }

  // A token is `inputs` values. An all-gather's tokens are those of all ranks, and the others' one
  // rank's.
  Pricing collective(const std::string& kernel, const Setting& setting) {
    const bool routed = !kernel.starts_with("all");
    const int gpus =
        static_cast<int>(table_.integer(table_.require(routed ? "ep" : "tp"), 2, 1024));
    const int top_k = routed ? size("top_k") : 0;
    const double bytes = size("inputs") * format().bits / 8;
    return [=, tokens = size("tokens")](const Coefficients& c) {
      const Collectives collectives(setting->gpu, c);
      const Layout layout{.dp = gpus, .ep = gpus};
      if (kernel == "all-reduce") return collectives.all_reduce(gpus, bytes).seconds(tokens);
      if (kernel == "all-gather") return collectives.all_gather(gpus, bytes).seconds(tokens);
      if (kernel == "low-latency")
        return collectives.direct_all_to_all(layout, top_k, bytes).seconds(tokens);
      return collectives.staged_all_to_all(layout, top_k, bytes).seconds(tokens);
    };
  }

  Table table_;
  std::map<std::tuple<std::string, std::string, NumberType>, Setting> settings_;
};

}  // namespace

KernelTimings read_kernel_timings(const std::string& path) { return KernelReader(path).read(); }

}  // namespace tokenyard
