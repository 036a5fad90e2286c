#include "onnx/rules.h"

#include <unordered_map>

#include "base/text.h"

namespace tokenyard::onnx {
namespace {

std::unordered_map<std::string, const Rule*> index_rules() {
  std::unordered_map<std::string, const Rule*> index;
  for (const auto table :
       {attention_rules(), elementwise_rules(), generator_rules(), image_rules(), indexing_rules(),
        layout_rules(), normalization_rules(), product_rules(), quantization_rules(),
        reduction_rules(), selection_rules(), sequence_rules(), window_rules()}) {
    for (const Rule& rule : table) {
      for (const std::string_view word : split(rule.types, ' ')) {
        std::string type(word);
        if (type.starts_with("ms.")) type.replace(0, 2, "com.microsoft");
        TY_CHECK(index.emplace(type, &rule).second);
      }
    }
  }
  return index;
}

}  // namespace

const Rule* find_rule(const std::string& type) {
  static const auto index = index_rules();
  const auto found = index.find(type);
  return found == index.end() ? nullptr : found->second;
}

void same_shape(Call& call) { call.give(call.shape(0)); }

}  // namespace tokenyard::onnx
