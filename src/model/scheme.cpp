#include "model/scheme.h"

#include "base/text.h"

namespace tokenyard {
namespace {

using enum NumberType;
using Kind = Fields::Kind;

Error unknown(const Fields& fields, Fields::Names names) {
  return fields.error(names, "is not a quantization that Tokenyard knows",
                      "pass --quantization with the nearest of fp8, int8, nvfp4, mxfp4 and int4");
}

void add_pattern(const Fields& fields, ModulePatterns& patterns, const std::string& pattern,
                 int value = 0) {
  try {
    patterns.add(pattern, value);
  } catch (const Error& error) {
    throw error.at(fields.file());
  }
}

void add_target(const Fields& fields, const std::string& pattern, WeightFormat format,
                Scheme& scheme) {
  add_pattern(fields, scheme.targets, pattern, scheme.formats.size());
  scheme.formats.push_back(format);
}

// The bits that each weight adds when a group shares `scale_bits`. A group of -1 or none is a whole
// channel or tensor, whose scales are too few to count.
double scale_share(std::optional<int64_t> group, double scale_bits) {
  return group.value_or(0) > 0 ? scale_bits / *group : 0;
}

double block_scale_share(const Fields& fields, std::string_view name) {
  if (fields.kind({name}) == Kind::kEmpty) return 0;
  const std::vector<int64_t> sides = fields.integers({name});
  if (sides.size() != 2 || sides[0] < 1 || sides[1] < 1) throw unknown(fields, {name});
  return scale_share(sides[0] * sides[1], 32);
}

NumberType integer_type(const Fields& fields, Fields::Names names) {
  const int64_t bits = fields.size(names);
  if (bits != 4 && bits != 8) throw unknown(fields, names);
  return bits == 4 ? kInt4 : kInt8;
}

// AWQ and GPTQ keep a 16-bit scale and a packed zero point for each group.
WeightFormat grouped_integers(const Fields& fields, int64_t default_group = 128) {
  const Fields::Names names = {"bits", "w_bit"};
  const double bits = fields.size(names);
  const int64_t group = fields.integer({"group_size", "q_group_size"}).value_or(default_group);
  return {integer_type(fields, names), bits + scale_share(group, 16 + bits), false};
}

// GPTQModel's "dynamic" maps expressions to overrides, and excludes those marked "-:".
void read_gptq(const Fields& fields, Scheme& scheme) {
  scheme.general = grouped_integers(fields);
  scheme.head = fields.flag({"lm_head"}).value_or(false);
  const auto dynamic = fields.object({"dynamic"});
  if (!dynamic) return;
  for (const std::string& key : dynamic->keys()) {
    if (key.starts_with("-:")) {
      add_pattern(fields, scheme.excluded, "re:" + key.substr(2));
    } else if (auto overrides = dynamic->object({key})) {
      overrides->imply(fields);
      add_target(fields, "re:" + key.substr(key.starts_with("+:") ? 2 : 0),
                 grouped_integers(*overrides), scheme);
    }
  }
}

// Groups of 64 have a float32 scale, or an 8-bit one with a float32 scale for each 256 of those.
WeightFormat bitsandbytes(const Fields& fields) {
  if (fields.flag({"load_in_8bit"}).value_or(false)) return standard_format(kInt8);
  const bool twice = fields.flag({"bnb_4bit_use_double_quant"}).value_or(false);
  return {kInt4, 4 + (twice ? 8 + 32.0 / 256 : 32.0) / 64, false};
}

WeightFormat group_format(const Fields& group) {
  const auto weights = group.object({"weights"});
  if (!weights) throw unknown(group, {"weights"});
  const bool activations = group.has({"input_activations"});
  const std::optional<int64_t> size = weights->integer({"group_size"});
  const NumberType width = integer_type(*weights, {"num_bits"});
  const double bits = weights->size({"num_bits"});
  const std::string type = weights->text({"type"}).value_or("int");
  if (type == "int") {
    const double zero_point = weights->flag({"symmetric"}).value_or(true) ? 0 : bits;
    return {width, bits + scale_share(size, 16 + zero_point), activations};
  }
  if (type != "float") throw unknown(*weights, {"type"});
  if (bits == 8) {
    return {kFp8, 8 + scale_share(size, 8) + block_scale_share(*weights, "block_structure"),
            activations};
  }
  return {size == 32 ? kMxfp4 : kNvfp4, 4 + scale_share(size.value_or(16), 8), activations};
}

void read_compressed_tensors(const Fields& fields, Scheme& scheme) {
  const auto sparsity = fields.object({"sparsity_config"});
  if (sparsity && sparsity->text({"format"}).value_or("dense") != "dense") {
    throw unknown(*sparsity, {"format"});
  }
  const auto groups = fields.object({"config_groups"});
  if (!groups) return;
  for (const std::string& key : groups->keys()) {
    const auto group = groups->object({key});
    if (!group) continue;
    const WeightFormat format = group_format(*group);
    if (!group->has({"targets"})) scheme.general = format;
    for (const std::string& target : group->texts({"targets"})) {
      if (target == "Linear") {
        scheme.general = format;
      } else {
        add_target(fields, target == "Embedding" ? "embed_tokens" : target, format, scheme);
      }
    }
  }
}

WeightFormat modelopt_format(const Fields& fields) {
  const std::string name = lower(fields.text({"quant_algo"}).value_or(""));
  const int64_t group =
      fields.size_or({"group_size"}, name.find("nvfp4") == std::string::npos ? 128 : 16);
  if (name == "fp8" || name == "fp8_per_channel_per_token") return standard_format(kFp8);
  if (name == "fp8_pb_wo" || name == "fp8_block_scales")
    return {kFp8, 8 + 32.0 / (128 * 128), true};
  if (name == "mxfp8") return {kFp8, 8 + 8.0 / 32, true};
  if (name == "nvfp4" || name == "nvfp4_awq") return {kNvfp4, 4 + 8.0 / group, true};
  if (name == "w4a16_nvfp4") return {kNvfp4, 4 + 8.0 / group, false};
  if (name == "mxfp4") return standard_format(kMxfp4);
  if (name == "w4a16_awq" || name == "w4a8_awq")
    return {kInt4, 4 + 16.0 / group, name == "w4a8_awq"};
  if (name.starts_with("w8a8_sq")) return standard_format(kInt8);
  throw unknown(fields, {"quant_algo"});
}

void read_modelopt(const Fields& fields, Scheme& scheme) {
  const auto modules = fields.object({"quantized_layers"});
  if (!modules) {
    const auto algorithm = fields.text({"quant_algo"});
    if (algorithm == "MIXED_PRECISION" && fields.has({"config_groups"})) {
      read_compressed_tensors(fields, scheme);
    } else if (algorithm) {  // With none, only the KV cache is quantized.
      scheme.general = modelopt_format(fields);
    }
    return;
  }
  for (const std::string& key : modules->keys()) {
    if (const auto module = modules->object({key}))
      add_target(fields, key, modelopt_format(*module), scheme);
  }
}

std::optional<NumberType> kv_cache_type(const Fields& fields) {
  for (const char* name : {"kv_cache_quant_algo", "kv_cache_scheme"}) {
    if (fields.kind({name}) == Kind::kEmpty) continue;
    if (fields.kind({name}) == Kind::kObject) {
      const Fields cache = *fields.object({name});
      const bool integers = cache.text({"type"}) == "int";
      if (cache.size({"num_bits"}) == 8) return integers ? kInt8 : kFp8;
      if (cache.size({"num_bits"}) == 4 && !integers) return kNvfp4;
      throw unknown(fields, {name});
    }
    const std::string text = lower(*fields.text({name}));
    if (text == "none") continue;
    for (const NumberType type : {kFp8, kInt8, kNvfp4}) {
      if (text == name_of(type)) return type;
    }
    throw unknown(fields, {name});
  }
  return std::nullopt;
}

void read_method(const Fields& fields, const std::string& method, Scheme& scheme) {
  if (method == "fp8" || method == "fbgemmfp8") {
    scheme.general = {kFp8, 8 + block_scale_share(fields, "weight_block_size"), true};
  } else if (method == "mxfp4") {
    scheme.general = standard_format(kMxfp4);
    scheme.only_experts = true;
  } else if (method == "awq" || method == "gptq") {
    read_gptq(fields, scheme);
  } else if (method == "bitsandbytes") {
    scheme.general = bitsandbytes(fields);
  } else if (method == "compressedtensors") {
    read_compressed_tensors(fields, scheme);
  } else if (method.starts_with("modelopt")) {
    read_modelopt(fields, scheme);
  } else {
    throw unknown(fields, {"quant_method"});
  }
}

// Older files have no quant_method.
std::string method_of(const Fields& fields) {
  if (const auto method = fields.text({"quant_method"})) return fold_name(*method);
  if (fields.states("quant_algo") || fields.states("kv_cache_quant_algo")) return "modelopt";
  if (fields.states("desc_act") || fields.states("w_bit")) return "gptq";
  if (fields.states("load_in_4bit") || fields.states("load_in_8bit")) return "bitsandbytes";
  throw fields.error({"quant_method"}, "is missing", "add it, or pass --quantization");
}

Scheme scheme_of(const Fields& file) {
  const Fields fields = file.object({"quantization"}).value_or(file);
  Scheme scheme{.file = fields.file()};
  read_method(fields, method_of(fields), scheme);
  for (const char* name : {"modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules",
                           "llm_int8_skip_modules"}) {
    for (const std::string& pattern : fields.texts({name}))
      add_pattern(fields, scheme.excluded, pattern);
  }
  scheme.kv_cache_type = kv_cache_type(fields);
  return scheme;
}

}  // namespace

std::optional<Scheme> read_scheme(const Checkpoint& checkpoint, const Fields& config) {
  for (const Fields* fields : {&checkpoint.config, &config}) {
    for (const char* name : {"quantization_config", "compression_config", "quantization"}) {
      if (fields->kind({name}) != Kind::kEmpty) return scheme_of(*fields->object({name}));
    }
  }
  if (!checkpoint.sibling) return std::nullopt;
  for (const char* name : {"hf_quant_config.json", "quantize_config.json"}) {
    if (const auto file = checkpoint.sibling(name)) return scheme_of(*file);
  }
  return std::nullopt;
}

}  // namespace tokenyard
