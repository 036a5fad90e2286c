#include "hardware/gpu.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "base/units.h"
#include "io/embedded.h"
#include "io/toml.h"

namespace tokenyard {

std::span<const EmbeddedFile> gpu_presets();

namespace {

const EmbeddedFile* find_preset(const std::string& name) {
  std::string folded = fold_name(name);
  for (const std::string_view word : {"nvidia", "geforce", "tesla", "amd", "sxm4", "sxm5", "sxm",
                                      "80gb", "hbm3", "server", "nvl72"}) {
    if (const size_t at = folded.find(word); at != std::string::npos) folded.erase(at, word.size());
  }
  for (const EmbeddedFile& preset : gpu_presets()) {
    if (fold_name(preset.name) == folded) return &preset;
  }
  return nullptr;
}

Settings preset_settings(const std::string& name) {
  const EmbeddedFile* preset = find_preset(name);
  if (!preset) {
    throw Error("unknown GPU " + quote(name),
                suggest(name, gpu_preset_names()) + ", or the path of a TOML file");
  }
  return parse_toml(preset->text, std::string(preset->name));
}

std::string cost_key(std::string_view task, std::string_view kind) {
  return fmt::format("pytorch.{}.{}", task, kind);
}

Settings with_base(const Settings& own) {
  std::vector<std::string> known = {"base",
                                    "name",
                                    "family",
                                    "year",
                                    "price_per_hour",
                                    "measured",
                                    "memory_gib",
                                    "memory_gb_per_s",
                                    "bf16_tflops",
                                    "fp32_tflops",
                                    "fp8_tflops",
                                    "fp4_tflops",
                                    "int8_tflops",
                                    "gpus_per_node",
                                    "linked_gpus",
                                    "link_gb_per_s",
                                    "link_latency_us",
                                    "network_gb_per_s",
                                    "network_latency_us",
                                    "launch_us",
                                    "new_page_gb_per_s",
                                    "threads"};
  for (const std::string_view kind : kOperatorClassNames)
    known.insert(known.end(), {cost_key("infer", kind), cost_key("train", kind)});
  own.check_names(known);
  Settings merged = own.parsed("base", preset_settings).value_or(Settings());
  merged.erase("name");
  for (const auto& [name, entry] : own.entries()) merged.set(name, entry);
  return merged;
}

std::shared_ptr<const OperatorCosts> read_operator_costs(const Settings& settings,
                                                         const std::string& id) {
  const auto is_cost = [](const auto& entry) { return entry.first.starts_with("pytorch."); };
  if (std::ranges::none_of(settings.entries(), is_cost)) return nullptr;
  const auto terms = [&](const std::string& key) {
    const std::vector<double> given = settings.numbers(key, 0, 1e9);
    CostTerms found;
    if (given.size() != found.size()) {
      throw Error(fmt::format("{} needs {} numbers for {}", printable(id), found.size(), key),
                  "write the file again with `tokenyard bench device`");
    }
    std::ranges::copy(given, found.begin());
    return found;
  };
  const auto costs = std::make_shared<OperatorCosts>();
  for (size_t kind = 0; kind < kOperatorClassNames.size(); ++kind) {
    costs->infer[kind] = terms(cost_key("infer", kOperatorClassNames[kind]));
    costs->train[kind] = terms(cost_key("train", kOperatorClassNames[kind]));
  }
  return costs;
}

Gpu describe(const Settings& settings, const std::string& id) {
  const auto positive = [&](const char* key) { return settings.number(key, 1e-4, 1e6); };
  const auto required = [&](const char* key) {
    if (const auto value = positive(key)) return *value;
    throw Error(fmt::format("{} has no {}", printable(id), key),
                "add it, or start from a preset with base = \"h100\"");
  };
  const auto or_zero = [&](const char* key) { return settings.number(key, 0, 1e6).value_or(0); };

  Gpu gpu;
  gpu.id = id;
  gpu.name = settings.text("name").value_or(std::filesystem::path(id).stem());
  const auto base = settings.text("base");
  gpu.kind = fold_name(base ? find_preset(*base)->name : gpu.name);
  gpu.family = fold_name(settings.text("family").value_or(""));
  gpu.year = settings.integer("year", 1950, 2200).value_or(0);
  gpu.price_per_hour = or_zero("price_per_hour");
  gpu.measured = settings.boolean("measured").value_or(false);
  gpu.memory_bytes = required("memory_gib") * kGiB;
  gpu.memory_bytes_per_s = required("memory_gb_per_s") * 1e9;
  gpu.bf16_flops = required("bf16_tflops") * 1e12;
  gpu.fp8_flops = or_zero("fp8_tflops") * 1e12;
  gpu.fp4_flops = or_zero("fp4_tflops") * 1e12;
  gpu.int8_flops = or_zero("int8_tflops") * 1e12;
  gpu.fp32_flops = positive("fp32_tflops").value_or(gpu.bf16_flops / 2e12) * 1e12;
  gpu.gpus_per_node = settings.integer("gpus_per_node", 1, 1024).value_or(8);
  gpu.linked_gpus = settings.integer("linked_gpus", 1, 65536).value_or(gpu.gpus_per_node);
  gpu.link = {positive("link_gb_per_s").value_or(32) * 1e9,
              positive("link_latency_us").value_or(6) * 1e-6};
  gpu.network = {positive("network_gb_per_s").value_or(25) * 1e9,
                 positive("network_latency_us").value_or(10) * 1e-6};
  gpu.launch_s = or_zero("launch_us") * 1e-6;
  gpu.new_page_bytes_per_s = positive("new_page_gb_per_s").value_or(0) * 1e9;
  gpu.operators = read_operator_costs(settings, id);
  return gpu;
}

}  // namespace

Gpu load_gpu(const std::string& source) {
  const bool looks_like_path = source.ends_with(".toml") || source.find('/') != std::string::npos;
  if (const EmbeddedFile* preset = looks_like_path ? nullptr : find_preset(source)) {
    return describe(preset_settings(source), std::string(preset->name));
  }
  std::error_code ignored;
  const bool is_file = looks_like_path || std::filesystem::exists(source, ignored);
  return describe(
      is_file ? with_base(read_toml(source, Gpu::kFileVersion)) : preset_settings(source), source);
}

Gpu parse_gpu(std::string_view text, const std::string& id) {
  return describe(with_base(parse_toml(text, printable(id), Gpu::kFileVersion)), id);
}

bool is_gpu_preset(const std::string& name) { return find_preset(name) != nullptr; }

std::vector<std::string> gpu_preset_names() { return names_in(gpu_presets()); }

}  // namespace tokenyard
