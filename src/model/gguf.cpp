#include "model/gguf.h"

#include <fmt/core.h>

#include <array>
#include <fstream>
#include <set>

#include "base/text.h"
#include "model/checkpoint.h"
#include "model/gguf_layers.h"

namespace tokenyard {
namespace {

namespace fs = std::filesystem;

// The name of one file of a split model: "STEM-00002-of-00005.gguf".
struct PartName {
  std::string stem;
  int64_t number = 0;
  int64_t count = 0;
};

std::optional<PartName> parse_part_name(std::string_view name) {
  constexpr size_t kSuffix = std::string_view("-00002-of-00005.gguf").size();
  if (name.size() < kSuffix || !name.ends_with(".gguf")) return std::nullopt;
  const std::string_view suffix = name.substr(name.size() - kSuffix);
  const auto number = parse_integer(suffix.substr(1, 5));
  const auto count = parse_integer(suffix.substr(10, 5));
  if (suffix[0] != '-' || suffix.substr(6, 4) != "-of-" || !number || !count) return std::nullopt;
  return PartName{std::string(name.substr(0, name.size() - kSuffix)), *number, *count};
}

// The first part has the settings, and each part lists its own tensors.
GgufHeader read_all_parts(const fs::path& path) {
  GgufHeader given = read_gguf_header(path);
  const auto count = given.numbers.find("split.count");
  if (count == given.numbers.end() || count->second[0] <= 1) return given;

  const auto name = parse_part_name(path.filename().string());
  if (!name || name->count < 2 || name->count != count->second[0]) {
    throw Error(fmt::format("{} is one of {} parts, but is not named as one",
                            printable(path.string()), count->second[0]),
                "keep the parts together, with names such as model-00001-of-00003.gguf");
  }
  const auto read_part = [&](int64_t number) {
    return read_gguf_header(path.parent_path() /
                            fmt::format("{}-{:05}-of-{:05}.gguf", name->stem, number, name->count));
  };
  GgufHeader whole = read_part(1);
  for (int64_t number = 2; number <= name->count; ++number) {
    const GgufHeader part = read_part(number);
    whole.tensors.insert(whole.tensors.end(), part.tensors.begin(), part.tensors.end());
    whole.truncated |= part.truncated;
    if (whole.tensors.size() > kMostGgufEntries) {
      throw Error(fmt::format("the parts of {} have more than the limit of {} tensors",
                              printable(path.string()), kMostGgufEntries),
                  "check that the parts belong together");
    }
  }
  return whole;
}

void check_modelled(const GgufSettings& settings) {
  for (const char* key : {"attention.shared_kv_layers", "attention.key_length_swa",
                          "embedding_length_per_layer_input", "pooling_type"}) {
    if (settings.find(key) > 0)
      throw settings.error(key, "describes a part that Tokenyard does not model");
  }
  if (settings.find("attention.causal") == 0) throw settings.error("attention.causal", "is false");
  if (settings.size("block_count") > kMostLayers) {
    throw settings.error("block_count", fmt::format("is past the limit of {} layers", kMostLayers));
  }
}

void add_outer_tensor(const GgufSettings& settings, const GgufTensor& tensor, Model& model) {
  const std::vector<int64_t>& shape = tensor.shape;
  if (tensor.name == "token_embd.weight" && shape.size() == 2) {
    model.embedding = {"embed_tokens", shape[1], shape[0], Split::kInputs, 0, tensor.format};
  } else if (tensor.name == "output.weight" && shape.size() == 2) {
    model.head = {"lm_head", shape[0], shape[1], Split::kOutputs, 0, tensor.format};
  } else if (shape.size() > 1 && tensor.name != "position_embd.weight") {
    throw settings.unmodelled(tensor);
  } else if (!tensor.name.starts_with("rope_")) {  // Those are tables, not parameters.
    model.other_parameters += tensor.values;
  }
}

// Gives the model its outer tensors, and returns those of each layer.
std::vector<std::vector<LayerTensor>> sort_tensors(const GgufSettings& settings,
                                                   const GgufHeader& header, Model& model) {
  std::vector<std::vector<LayerTensor>> layers(settings.size("block_count"));
  std::set<std::string_view> seen;
  for (const GgufTensor& tensor : header.tensors) {
    const std::string_view name = tensor.name;
    if (!seen.insert(name).second) {
      throw Error(settings.file() + ": the tensor " + quote(name) + " is listed twice",
                  "download the file again");
    }
    if (!name.starts_with("blk.")) {
      add_outer_tensor(settings, tensor, model);
      continue;
    }
    const size_t dot = name.find('.', 4);
    const size_t index = parse_integer(name.substr(4, dot - 4)).value_or(-1);
    if (index >= layers.size())
      throw settings.error("block_count", "leaves out the tensor " + quote(name));
    layers[index].push_back({name.substr(dot + 1), &tensor});
  }
  return layers;
}

void finish_ends(const GgufSettings& settings, Model& model) {
  if (model.embedding.parameters() == 0) {
    throw Error(settings.file() + ": the tensor token_embd.weight is missing",
                "give the file of a whole model, not of an adapter or a vocabulary");
  }
  model.tied_embeddings = model.head.parameters() == 0;
  if (model.tied_embeddings) {
    const Matrix& embedding = model.embedding;
    model.head = {"lm_head", embedding.outputs, embedding.inputs, Split::kOutputs,
                  0,         embedding.format};
  }
}

}  // namespace

bool is_gguf(const fs::path& path) {
  if (lower(path.extension().string()) == ".gguf") return true;
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;  // Looking would consume a pipe.
  std::array<char, 4> magic{};
  std::ifstream(path, std::ios::binary).read(magic.data(), magic.size());
  return magic == std::array{'G', 'G', 'U', 'F'};
}

bool is_later_gguf_part(std::string_view file_name) {
  const auto name = parse_part_name(file_name);
  return name && name->number > 1;
}

Model read_gguf(const fs::path& path) {
  const GgufHeader header = read_all_parts(path);
  const GgufSettings settings(header, printable(path.string()));
  check_modelled(settings);
  const auto part = parse_part_name(path.filename().string());
  Model model{.name = printable(part ? part->stem : path.stem().string()),
              .architecture = printable(settings.architecture()),
              .hidden_size = settings.size("embedding_length"),
              .max_length = settings.size("context_length"),
              .kv_cache_type = NumberType::kF16};

  const std::vector<std::vector<LayerTensor>> layers = sort_tensors(settings, header, model);
  finish_ends(settings, model);
  const size_t drafts = settings.find("nextn_predict_layers").value_or(0);
  double bytes = 0;
  for (const GgufTensor& tensor : header.tensors) bytes += tensor.bytes();
  for (size_t i = 0; i < layers.size(); ++i) {
    if (i + drafts >= layers.size()) {
      for (const LayerTensor& entry : layers[i]) bytes -= entry.tensor->bytes();
    } else if (layers[i].empty() && !settings.is_per_layer("feed_forward_length")) {
      throw settings.error("block_count", fmt::format("counts layer {}, which has no tensors", i));
    } else {
      model.layers.push_back(read_gguf_layer(settings, i, layers[i]));
    }
  }
  check_total_size(model, settings.file());
  model.extra_bytes = bytes - model.weight_bytes();
  model.has_draft_head = drafts > 0;
  if (drafts > 0) model.notes.emplace_back("the multi-token prediction layers are not counted");
  if (header.truncated)
    model.notes.emplace_back("the file lacks some of its weights; its header is whole");
  return model;
}

}  // namespace tokenyard
