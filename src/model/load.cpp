#include "model/load.h"

#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>

#include "base/text.h"
#include "io/embedded.h"
#include "io/file.h"
#include "model/checkpoint.h"
#include "model/gguf.h"
#include "model/hub.h"
#include "model/quantize.h"

namespace tokenyard {

std::span<const EmbeddedFile> model_preset_files();

namespace {

namespace fs = std::filesystem;
using Quantization = std::optional<NumberType>;

// Unlike fs::status, this does not throw for a name that is too long or a forbidden folder.
fs::file_status status_of(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

Fields read_fields(const fs::path& path) {
  return Fields::parse(read_file(path, kLargestConfigBytes), path);
}

Checkpoint preset_checkpoint(const EmbeddedFile& preset) {
  const std::string name(preset.name);
  return {name, Fields::parse(preset.text, "preset " + name)};
}

Checkpoint local_checkpoint(const fs::path& config, std::string name) {
  const auto sibling = [folder = config.parent_path()](const std::string& file) {
    return fs::exists(status_of(folder / file)) ? std::optional(read_fields(folder / file))
                                                : std::nullopt;
  };
  return {std::move(name), read_fields(config), sibling};
}

std::vector<std::string> files_in(const fs::path& folder, std::string_view extension) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (lower(entry->path().extension().string()) == extension)
      names.push_back(entry->path().filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

// A config.json is named after its folder.
std::string name_for(const fs::path& file) {
  std::error_code ignored;
  const fs::path folder = fs::absolute(file, ignored).lexically_normal().parent_path();
  return printable((file.filename() == "config.json" ? folder.filename() : file.stem()).string());
}

Model load_file(const fs::path& path, Quantization quantization) {
  if (is_gguf(path)) {
    Model model = read_gguf(path);
    if (quantization) requantize(model, *quantization);
    return model;
  }
  for (const char* extension : {".safetensors", ".bin", ".pt", ".pth", ".onnx"}) {
    if (path.extension() == extension) {
      throw Error(quote(path.string()) + " holds weights, not a description of the model",
                  "give the folder that has its config.json");
    }
  }
  return read_checkpoint(local_checkpoint(path, name_for(path)), quantization);
}

Model load_folder(const fs::path& folder, Quantization quantization) {
  const fs::path config = folder / "config.json";
  if (fs::exists(status_of(config))) return load_file(config, quantization);
  if (const auto snapshot = find_snapshot(folder, "main")) {
    return read_checkpoint(local_checkpoint(*snapshot / "config.json", name_for(config)),
                           quantization);
  }
  std::vector<std::string> files = files_in(folder, ".gguf");
  std::erase_if(files, [](const std::string& name) {
    return name.starts_with("mmproj") || is_later_gguf_part(name);
  });
  if (files.size() == 1) return load_file(folder / files[0], quantization);
  if (files.empty()) {
    throw Error("the folder " + quote(folder.string()) + " has no config.json or GGUF file",
                files_in(folder, ".onnx").empty() ? "give the folder of one checkpoint"
                                                  : "for ONNX, give the file itself");
  }
  throw Error("the folder " + quote(folder.string()) + " has several GGUF models",
              "give one of " + printable(join(files, ", ")));
}

Checkpoint cached_checkpoint(const HubId& id, const fs::path& snapshot) {
  Checkpoint checkpoint = local_checkpoint(snapshot / "config.json", id.repository);
  const bool whole =
      !files_in(snapshot, ".safetensors").empty() || files_in(snapshot, ".json").size() > 1;
  if (!whole && !checkpoint.config.has({"quantization_config"})) {
    checkpoint.notes.emplace_back(
        "the Hugging Face cache has only config.json; a separate quantization file would be "
        "missed");
  }
  return checkpoint;
}

std::optional<Checkpoint> preset_for(const HubId& id) {
  if (id.revision != "main") return std::nullopt;
  for (const EmbeddedFile& preset : model_preset_files()) {
    const Checkpoint checkpoint = preset_checkpoint(preset);
    for (const std::string& known : checkpoint.config.texts({"hub_ids"})) {
      if (lower(known) == lower(id.repository)) return checkpoint;
    }
  }
  return std::nullopt;
}

Checkpoint checkpoint_for(const HubId& id) {
  if (const auto snapshot = find_in_hub_cache(id)) return cached_checkpoint(id, *snapshot);
  std::string config;
  try {
    config = download_config(id);
  } catch (const Error& error) {
    std::optional<Checkpoint> preset = preset_for(id);
    if (!preset) throw;
    preset->notes.push_back("using the preset " + preset->name + ", since " + error.what());
    preset->name = id.repository;
    return *preset;
  }
  return hub_checkpoint(id, config);
}

Error not_found(std::string_view source, bool is_path) {
  if (is_path) {
    return {"the model " + quote(source) + " does not exist, or cannot be reached",
            "give a checkpoint folder, a config.json, a GGUF file, a preset, or a Hugging Face id "
            "of the form owner/name"};
  }
  return {"unknown model " + quote(source),
          suggest(source, model_preset_names()) +
              "; or give a path, or a Hugging Face id (owner/name)"};
}

}  // namespace

Model load_model(std::string_view source, Quantization quantization) {
  const fs::file_status status = status_of(source);
  if (fs::is_directory(status)) return load_folder(source, quantization);
  if (fs::exists(status)) return load_file(source, quantization);

  source = trim(source);
  const bool names_file = source.ends_with(".json") || source.ends_with(".gguf");
  if (const auto id = parse_hub_id(source); id && !names_file) {
    return read_checkpoint(checkpoint_for(*id), quantization);
  }
  const bool is_path = names_file || source.find('/') != std::string_view::npos;
  for (const EmbeddedFile& preset : model_preset_files()) {
    if (!is_path && fold_name(preset.name) == fold_name(source)) {
      return read_checkpoint(preset_checkpoint(preset), quantization);
    }
  }
  throw not_found(source, is_path);
}

Model parse_model_config(std::string_view json, std::string name) {
  Fields config = Fields::parse(json, name);
  return read_checkpoint({std::move(name), std::move(config)}, std::nullopt);
}

std::vector<std::string> model_preset_names() { return names_in(model_preset_files()); }

}  // namespace tokenyard
