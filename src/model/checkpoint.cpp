#include "model/checkpoint.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "model/blocks.h"
#include "model/families.h"
#include "model/layers.h"
#include "model/quantize.h"
#include "model/unknown_fields.h"

namespace tokenyard {
namespace {

constexpr int kLongestContext = 1 << 30;
constexpr int kAssumedContext = 1 << 17;
constexpr double kMostParameters = 1e15;

// Multimodal checkpoints nest the language model, sometimes twice.
std::optional<Fields> nested_language_model(const Fields& config) {
  for (const char* name : {"text_config", "llm_config", "language_config", "thinker_config"}) {
    if (const auto inner = config.object({name})) {
      return nested_language_model(*inner).value_or(*inner);
    }
  }
  return std::nullopt;
}

void check_generates_text(const Fields& config) {
  for (const char* name : {"is_encoder_decoder", "add_cross_attention", "cross_attention_layers"}) {
    if (config.kind({name}) != Fields::Kind::kEmpty) {
      throw config.error({name}, "needs cross-attention, which Tokenyard does not model",
                         "give a decoder-only language model");
    }
  }
  for (const std::string& name : config.texts({"architectures"})) {
    for (const char* task : {"MaskedLM", "Classification", "QuestionAnswering", "PreTraining"}) {
      if (name.ends_with(task)) {
        throw config.error({"architectures"}, "does not generate text",
                           "give a decoder-only language model");
      }
    }
  }
}

std::optional<int> length_field(const Fields& config, std::string_view name, double factor = 1) {
  const auto length = config.number({name});
  if (!length) return std::nullopt;
  if (*length * factor >= 1 && *length * factor <= kLongestContext) {
    return static_cast<int>(*length * factor);
  }
  throw config.error({name}, fmt::format("must give a length from 1 to {}", kLongestContext),
                     "correct the field");
}

// Users lengthen a model's context by adding YaRN to its configuration.
int yarn_length(const Fields& config, int stated) {
  for (const char* name : {"rope_scaling", "rope_parameters"}) {
    if (config.kind({name}) != Fields::Kind::kObject) continue;
    const Fields rope = *config.object({name});
    if (rope.text({"rope_type"}) != "yarn" && rope.text({"type"}) != "yarn") continue;
    const double factor = rope.number({"factor"}).value_or(1);
    return std::max(stated,
                    length_field(rope, "original_max_position_embeddings", factor).value_or(0));
  }
  return stated;
}

int max_length(const Fields& config, std::vector<std::string>& notes) {
  for (const char* name : {"max_position_embeddings", "n_positions", "max_seq_len", "seq_length",
                           "max_sequence_length", "model_max_length"}) {
    if (const auto length = length_field(config, name)) return yarn_length(config, *length);
  }
  notes.push_back(fmt::format("max_position_embeddings is missing: assuming a context of {} tokens",
                              kAssumedContext));
  return kAssumedContext;
}

bool ties_embeddings(const Fields& outer, const Fields& config) {
  const bool inherited =
      !config.states("tie_word_embeddings") && outer.has({"tie_word_embeddings"});
  config.ignore({"use_embedding_sharing"});
  return (inherited ? outer : config).flag({"tie_word_embeddings"}).value_or(false);
}

void read_ends(const Fields& outer, const Fields& config, Model& model) {
  const int64_t hidden = hidden_size(config);
  const int64_t vocabulary = config.size({"vocab_size"});
  if (config.size_or({"word_embed_proj_dim"}, hidden) != hidden) {
    throw config.unmodelled({"word_embed_proj_dim"});
  }
  model.hidden_size = hidden;
  model.embedding = make_matrix(config, "embed_tokens", vocabulary, hidden, Split::kInputs);
  model.head = make_matrix(config, "lm_head", hidden, vocabulary, Split::kOutputs);
  model.tied_embeddings = ties_embeddings(outer, config);
  model.other_parameters = norm_parameters(config);
  if (config.flag({"learned_pos_emb"}).value_or(false)) {
    model.other_parameters += model.max_length * hidden;
  }
}

NumberType unquantized_type(const Fields& outer, const Fields& config,
                            std::vector<std::string>& notes) {
  for (const Fields* fields : {&config, &outer}) {
    for (const char* name : {"dtype", "torch_dtype"}) {
      const std::string type = fold_name(fields->text({name}).value_or(""));
      if (type.empty() || type == "auto") continue;
      if (type.ends_with("bfloat16") || type == "bf16") return NumberType::kBf16;
      if (type.ends_with("float16") || type == "fp16" || type == "half") return NumberType::kF16;
      if (!type.ends_with("float32") && type != "fp32" && type != "float") {
        throw fields->error({name}, "is not bfloat16, float16 or float32",
                            "narrower weights need a quantization_config");
      }
      notes.emplace_back("the float32 weights are counted in 16 bits, as engines serve them");
      return NumberType::kBf16;
    }
  }
  return NumberType::kBf16;
}

void note_omissions(const Fields& outer, const Fields& config, Model& model) {
  std::vector<std::string>& notes = model.notes;
  const auto present = [](const Fields& fields, Fields::Names names) {
    return std::any_of(names.begin(), names.end(), [&](std::string_view name) {
      return fields.kind({name}) != Fields::Kind::kEmpty;
    });
  };
  if (present(outer, {"vision_config", "audio_config", "thinker_config"})) {
    notes.emplace_back("only the language model is counted, not the vision or audio encoder");
  }
  if (present(config, {"num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_modules",
                       "num_mtp_layers"})) {
    model.has_draft_head = true;
    notes.emplace_back("the multi-token prediction layers are not counted");
  }
}

std::string architecture(const Fields& outer) {
  const std::vector<std::string> classes = outer.texts({"architectures"});
  return printable(classes.empty() ? outer.text({"model_type"}).value_or("unknown") : classes[0]);
}

}  // namespace

void check_total_size(const Model& model, const std::string& file) {
  double total = 0;
  size_t blocks = 0;
  for (const Layer& layer : model.layers) {
    blocks += layer.blocks.size();
    for (const Block& block : layer.blocks) {
      total += block.other_parameters;
      for (const Matrix& matrix : block.matrices) total += matrix.parameters();
      if (!block.experts) continue;
      for (const Matrix& matrix : block.experts->matrices) {
        total += 1.0 * matrix.parameters() * block.experts->count;
      }
    }
  }
  if (blocks == 0) throw Error(file + ": every layer is empty", "check the layers in the file");
  if (total > kMostParameters) {
    throw Error(fmt::format("{}: the model has {:.2g} parameters, past the limit of {:g}", file,
                            total, kMostParameters),
                "check the sizes in the file");
  }
}

Model read_checkpoint(const Checkpoint& checkpoint, std::optional<NumberType> quantization) {
  const Fields& outer = checkpoint.config;
  const std::optional<Fields> nested = nested_language_model(outer);
  Fields config = nested.value_or(outer);
  check_generates_text(outer);
  check_generates_text(config);

  Model model{
      .name = checkpoint.name, .architecture = architecture(outer), .notes = checkpoint.notes};
  imply_family_traits(config, nested.has_value(), model.notes);
  model.max_length = max_length(config, model.notes);
  read_ends(outer, config, model);
  model.layers = read_layers(config, model.max_length);
  note_omissions(outer, config, model);
  config.ignore({"quantization_config", "compression_config"});
  refuse_unread_structure(config);
  check_total_size(model, config.file());

  set_precision(model, unquantized_type(outer, config, model.notes));
  apply_quantization(model, checkpoint, config, quantization);
  return model;
}

}  // namespace tokenyard
