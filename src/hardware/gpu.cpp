#include "hardware/gpu.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/text.h"
#include "base/units.h"
#include "io/embedded.h"
#include "io/toml.h"

namespace tokenyard {

std::span<const EmbeddedFile> gpu_presets();

namespace {

constexpr int kFileVersion = 1;

// Also takes the names of data sheets and nvidia-smi: "NVIDIA H100 SXM", "a100-80gb".
const EmbeddedFile* find_preset(const std::string& name) {
  std::string folded = fold_name(name);
  for (const std::string_view word :
       {"nvidia", "geforce", "amd", "sxm4", "sxm5", "sxm", "80gb", "hbm3", "server", "nvl72"}) {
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

Settings file_settings(const std::string& path) {
  const Settings own = read_toml(path, kFileVersion);
  own.check_names(std::vector<std::string>{
      "base", "name", "family", "price_per_hour", "memory_gib", "memory_gb_per_s", "bf16_tflops",
      "fp8_tflops", "fp4_tflops", "int8_tflops", "gpus_per_node", "linked_gpus", "link_gb_per_s",
      "link_latency_us", "network_gb_per_s", "network_latency_us"});
  Settings merged = own.parsed("base", preset_settings).value_or(Settings());
  merged.erase("name");
  for (const auto& [name, entry] : own.entries()) merged.set(name, entry);
  return merged;
}

Gpu describe(const Settings& settings, const std::string& id) {
  const auto positive = [&](const char* key) { return settings.number(key, 0.01, 1e6); };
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
  gpu.price_per_hour = or_zero("price_per_hour");
  gpu.memory_bytes = required("memory_gib") * kGiB;
  gpu.memory_bytes_per_s = required("memory_gb_per_s") * 1e9;
  gpu.bf16_flops = required("bf16_tflops") * 1e12;
  gpu.fp8_flops = or_zero("fp8_tflops") * 1e12;
  gpu.fp4_flops = or_zero("fp4_tflops") * 1e12;
  gpu.int8_flops = or_zero("int8_tflops") * 1e12;
  gpu.gpus_per_node = settings.integer("gpus_per_node", 1, 1024).value_or(8);
  gpu.linked_gpus = settings.integer("linked_gpus", 1, 65536).value_or(gpu.gpus_per_node);
  gpu.link = {positive("link_gb_per_s").value_or(32) * 1e9,
              positive("link_latency_us").value_or(6) * 1e-6};
  gpu.network = {positive("network_gb_per_s").value_or(25) * 1e9,
                 positive("network_latency_us").value_or(10) * 1e-6};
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
  return describe(is_file ? file_settings(source) : preset_settings(source), source);
}

std::vector<std::string> gpu_preset_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& preset : gpu_presets()) names.emplace_back(preset.name);
  return names;
}

}  // namespace tokenyard
