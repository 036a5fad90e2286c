#include "launch/weights.h"

#include <algorithm>
#include <cctype>
#include <span>

#include "io/embedded.h"
#include "model/fields.h"
#include "model/gguf.h"
#include "model/hub.h"
#include "model/load.h"

namespace tokenyard {

std::span<const EmbeddedFile> checkpoint_files();

namespace {

namespace fs = std::filesystem;

void locate_path(const fs::path& given, Weights& weights) {
  std::error_code ignored;
  fs::path path = fs::absolute(given, ignored);
  if (fs::is_directory(path, ignored)) {
    if (!fs::exists(path / "config.json", ignored)) path = find_snapshot(path, "main").value_or("");
  } else if (path.filename() == "config.json") {
    path = path.parent_path();
  } else if (!is_gguf(path)) {
    path.clear();
  }
  weights.source = path;
}

void locate(const std::string& model, Weights& weights) {
  std::error_code ignored;
  if (fs::exists(model, ignored)) return locate_path(model, weights);
  const auto hub_id = parse_hub_id(trim(model));
  if (hub_id) {
    weights.source = hub_id->repository;
    if (hub_id->revision != "main") weights.revision = hub_id->revision;
  }
  const Fields presets = Fields::parse(checkpoint_files().front().text, "checkpoints.json");
  for (const std::string& name : presets.keys()) {
    const Fields preset = presets.object({name}).value();
    const std::string id = preset.text({"id"}).value();
    if (hub_id ? lower(id) != lower(hub_id->repository) : fold_name(name) != fold_name(model))
      continue;
    weights.source = id;
    weights.has_mtp = preset.flag({"mtp"}).value_or(false);
  }
}

// Nothing if the checkpoint cannot be read without --quantization.
std::optional<NumberType> stored_type(const std::string& model) {
  try {
    return load_model(model).weight_type();
  } catch (const Error&) {
    return std::nullopt;
  }
}

void plan_quantization(const Deployment& deployment, const LaunchOptions& options,
                       Weights& weights) {
  const NumberType planned = deployment.model->weight_type();
  const auto stored = options.quantization ? stored_type(options.model) : planned;
  const auto is_wide = [](NumberType type) { return standard_format(type).bits >= 16; };
  if (stored == planned || (stored && is_wide(*stored) && is_wide(planned))) return;
  if (stored && is_wide(*stored) && planned == NumberType::kFp8 &&
      deployment.engine.kind != EngineKind::kTrtllm) {
    weights.quantize_to_fp8 = true;
    return;
  }
  weights.wanted = fmt::format("a checkpoint of {} in {}", weights.served_name, name_of(planned));
  weights.notes.push_back(
      fmt::format("--quantization needs another checkpoint than {}: set MODEL to one in {}",
                  weights.source.empty() ? weights.served_name : weights.source, name_of(planned)));
}

// One that no command line can take for a flag, and no URL or JSON has to escape.
std::string plain_name(std::string name) {
  const auto is_alphanumeric = [](unsigned char c) { return std::isalnum(c) != 0; };
  name.erase(name.begin(), std::ranges::find_if(name, is_alphanumeric));
  for (char& c : name) {
    if (!is_alphanumeric(c) && c != '.' && c != '_' && c != '/') c = '-';
  }
  return name.empty() ? "model" : name;
}

}  // namespace

void Weights::declare(Script& script) const {
  for (const std::string& note : notes) script.note("Note: " + note + ".");
  if (!wanted.empty()) return script.required("MODEL", "set it to " + wanted);
  script.variable("MODEL", shell_word(source), "A Hugging Face id or a folder.");
}

Weights find_weights(const Deployment& deployment, const LaunchOptions& options) {
  const Model& model = *deployment.model;
  Weights weights{.served_name = plain_name(model.name)};
  locate(options.model, weights);
  // A Model leaves those layers out, and says so.
  weights.has_mtp |= std::ranges::any_of(model.notes, [](const std::string& note) {
    return note.find("multi-token prediction") != std::string::npos;
  });
  plan_quantization(deployment, options, weights);
  if (weights.source.empty() && weights.wanted.empty()) {
    weights.wanted = "a checkpoint of " + weights.served_name;
    weights.notes.emplace_back("--model names no checkpoint folder: set MODEL to one");
  }
  if (!weights.wanted.empty()) weights.revision.clear();
  if (model.weight_type() == NumberType::kGguf) {
    weights.notes.emplace_back(
        "engines load few GGUF files, or none: you may need to set MODEL to a Hugging Face "
        "checkpoint of like size");
  }
  return weights;
}

}  // namespace tokenyard
