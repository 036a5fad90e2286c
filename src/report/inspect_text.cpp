#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "io/format.h"
#include "report/text.h"
#include "report/text_table.h"

namespace tokenyard {
namespace {

std::string describe(const Attention& attention) {
  std::string text = attention.latent_dim > 0 ? fmt::format("latent attention, {} heads, rank {}",
                                                            attention.heads, attention.latent_dim)
                                              : fmt::format("attention, {} heads, {} KV heads",
                                                            attention.heads, attention.kv_heads);
  if (attention.window > 0) text += ", window " + with_commas(attention.window);
  if (attention.top_k > 0) text += ", sparse top " + with_commas(attention.top_k);
  return text;
}

std::string describe(const Block& block) {
  if (block.attention) return describe(*block.attention);
  if (block.recurrence) return "linear attention or Mamba";
  if (!block.experts) return "dense feed-forward";
  return fmt::format("{} experts, {} for each token", block.experts->count, block.experts->top_k);
}

void add_blocks(const Model& model, TextTable& table) {
  std::vector<std::pair<std::string, int>> kinds;
  for (const Layer& layer : model.layers) {
    for (const Block& block : layer.blocks) {
      const std::string text = describe(block);
      const auto kind = std::ranges::find(kinds, text, &std::pair<std::string, int>::first);
      ++(kind == kinds.end() ? kinds.emplace_back(text, 0) : *kind).second;
    }
  }
  table.add(
      {"Layers", fmt::format("{}, {} wide", model.layers.size(), with_commas(model.hidden_size))});
  for (const auto& [text, count] : kinds) table.add({"", fmt::format("{} × {}", count, text)});
}

std::string fits_text(const Inspection::OnGpu& on) {
  const std::string gpu =
      fmt::format("{} ({})", printable(on.gpu.name), bytes_text(on.gpu.memory_bytes));
  if (on.fits.empty()) return fmt::format("\nNo layout fits {}.\n", gpu);
  TextTable table("rlrrr");
  table.add({"GPUs", "Layout", "Weights/GPU", "KV cache/GPU", "KV tokens/replica"});
  for (const auto& [layout, memory] : on.fits) {
    table.add({std::to_string(layout.gpus()), layout.describe(), bytes_text(memory.weight_bytes),
               bytes_text(memory.kv_bytes()), with_commas(memory.pool.tokens() * layout.dp)});
  }
  return fmt::format("\nLayouts that fit {}:\n{}", gpu, table.render());
}

}  // namespace

std::string to_text(const Inspection& inspection) {
  const Model& model = *inspection.model;
  const NumberType cache = inspection.kv_cache_type;
  TextTable table("ll");
  table.add({"Parameters", fmt::format("{}, {} active", parameters_text(model.parameters()),
                                       parameters_text(model.active_parameters()))});
  table.add({"Weights", fmt::format("{} in {}", bytes_text(model.weight_bytes()),
                                    name_of(model.weight_type()))});
  table.add({"KV cache", fmt::format("{} a token in {}",
                                     bytes_text(model.kv_bytes_per_token(cache)), name_of(cache))});
  if (const double windowed = model.windowed_kv_bytes_per_token(cache); windowed > 0) {
    table.add({"", fmt::format("{} of that only within the window", bytes_text(windowed))});
  }
  if (const double state = model.state_bytes_per_sequence(); state > 0) {
    table.add({"", fmt::format("and a state of {} for each sequence", bytes_text(state))});
  }
  table.add({"Context", count_of(model.max_length, "token")});
  if (inspection.forward_flops)
    table.add({"Forward pass", rounded(*inspection.forward_flops / 1e12) + " TFLOPs"});
  add_blocks(model, table);

  std::string text = fmt::format("{} ({})\n{}", printable(model.name),
                                 printable(model.architecture), table.render());
  for (const Inspection::OnGpu& on : inspection.gpus) text += fits_text(on);
  return text;
}

}  // namespace tokenyard
