#include "report/moe_bench.h"

#include <fmt/core.h>

#include "io/format.h"
#include "report/json_values.h"
#include "report/text_table.h"

namespace tokenyard {
namespace {

std::string moe_layer_text(const nlohmann::json& results) {
  TextTable table("lrrrlrrr");
  table.add(
      {"Type", "Tokens", "Ours", "transformers", "at its best", "ggml", "GB/s", "Of the memory's"});
  for (const nlohmann::json& each : results.at("layer")) {
    const double ours = each.at("ours_ms"), speed = each.at("weights_gb_per_s");
    const auto beside = [&](const char* key) {
      if (each.at(key).is_null()) return std::string("-");
      const double ms = each.at(key);
      return fmt::format("{} ({:.2f})", rounded(ms), ms / ours);
    };
    table.add({each.at("dtype"), with_commas(each.at("tokens")), rounded(ours),
               beside("transformers_ms"), each.at("transformers_back_end"), beside("ggml_ms"),
               rounded(speed),
               fmt::format("{:.0f}%", 100 * speed / each.at("memory_gb_per_s").get<double>())});
  }
  const auto rate = [&](const char* key) { return rounded(results.at("tokens_per_s").at(key)); };
  return fmt::format(
      "\nOne layer of experts on {}: milliseconds; in brackets, as a multiple of ours.\n{}"
      "The whole model in bf16 prefills {} tokens/s and decodes {}; transformers, {} and {}.\n",
      count_of(results.at("threads"), "thread"), table.render(), rate("ours_prefill"),
      rate("ours_decode"), rate("transformers_prefill"), rate("transformers_decode"));
}

std::string moe_sweep_text(const nlohmann::json& results) {
  TextTable speeds("rrrrrrrl"), times("rrrrrr");
  speeds.add({"Prompts", "Sigma", "Imbalance", "Local", "EP", "DWDP in place", "DWDP copying",
              "Against copying"});
  times.add({"Prompts", "Sigma", "EP computes", "EP waits", "DWDP computes", "DWDP stalls"});
  for (const nlohmann::json& each : results.at("sweep")) {
    const auto of = [&](const char* strategy, const char* key) -> double {
      return each.at("strategies").at(strategy).at(key);
    };
    const auto ratio = [&](const char* strategy) {
      const nlohmann::json& predicted =
          each.at("strategies").at(strategy).at("predicted_over_local");
      return fmt::format(
          "{:.2f}{}", of(strategy, "over_local"),
          predicted.is_null() ? "" : fmt::format(" ({:.2f})", predicted.get<double>()));
    };
    const std::string length = with_commas(each.at("input_len"));
    const std::string sigma = fmt::format("{:g}", each.at("sigma").get<double>());
    const double lead = of("ep", "over_local") / of("dwdp_copying", "over_local");
    speeds.add({length, sigma, fmt::format("{:.2f}", each.at("imbalance").get<double>()),
                rounded(of("local", "tokens_per_s")), ratio("ep"), ratio("dwdp_in_place"),
                ratio("dwdp_copying"),
                fmt::format("{} wins by {:.0f}%", lead > 1 ? "EP" : "DWDP",
                            100 * (std::max(lead, 1 / lead) - 1))});
    times.add({length, sigma, percent(of("ep", "compute_share")), percent(of("ep", "stall_share")),
               percent(of("dwdp_copying", "compute_share")),
               percent(of("dwdp_copying", "stall_share"))});
  }
  const auto bytes = [&](const char* strategy) {
    return bytes_text(results.at("sweep").at(0).at("strategies").at(strategy).at("expert_bytes"));
  };
  return fmt::format(
      "\nPrefill on {}, each on one core: local's tokens/s, and the others as multiples of that.\n"
      "In brackets, simulated. Imbalance is a step's longest prompt over the mean.\n{}"
      "\nThe experts' shares of a rank's time, with DWDP copying:\n{}"
      "A rank's experts and buffers: local {}, EP {}, DWDP in place {}, copying {}.\n",
      count_of(results.at("ranks"), "rank"), speeds.render(), times.render(), bytes("local"),
      bytes("ep"), bytes("dwdp_in_place"), bytes("dwdp_copying"));
}

}  // namespace

std::string to_text(const MoeBench& bench) {
  const nlohmann::json& results = *bench.results;
  return printable(results.at("model").get<std::string>()) + "\n" +
         (results.contains("layer") ? moe_layer_text(results) : "") +
         (results.contains("sweep") ? moe_sweep_text(results) : "");
}

std::string to_json(const MoeBench& bench) { return dump(*bench.results) + "\n"; }

}  // namespace tokenyard
