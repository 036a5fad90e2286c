#pragma once

#include <string>

#include "model/load.h"
#include "support/support.h"

namespace tokenyard {

using enum NumberType;

// A small Llama, with `fields` added. They replace any of the same name.
inline std::string small_config(const std::string& fields = "") {
  return R"({"model_type": "llama", "num_hidden_layers": 4, "hidden_size": 256, "vocab_size": 1000,
             "num_attention_heads": 8, "num_key_value_heads": 2, "intermediate_size": 512,
             "max_position_embeddings": 8192)" +
         (fields.empty() ? "" : ", " + fields) + "}";
}

// Embedding and head, final norm, and four layers of attention, feed-forward network and norms.
inline constexpr int64_t kSmallParameters = 512'000 + 256 + 4 * (163'840 + 393'216 + 512);

inline Model small_model(const std::string& fields = "") {
  return parse_model_config(small_config(fields), "config.json");
}

inline std::string refusal_of(const std::string& fields) {
  return error_of([&] { small_model(fields); });
}

inline auto has_note(const std::string& text) {
  return testing::Contains(testing::HasSubstr(text));
}

}  // namespace tokenyard
