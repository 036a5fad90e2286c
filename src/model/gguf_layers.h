#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/gguf_header.h"
#include "model/model.h"

namespace tokenyard {

// The settings of a GGUF model, whose keys start with its architecture.
class GgufSettings {
 public:
  GgufSettings(const GgufHeader& header, std::string file);

  // A setting may have one value, or one for each layer. These throw Error for an invalid value.
  std::optional<int> find(std::string_view key, size_t layer = 0) const;
  int size(std::string_view key, size_t layer = 0) const;  // Required, and positive.
  bool is_per_layer(std::string_view key) const;

  Error error(std::string_view key, std::string_view problem) const;
  Error unmodelled(const GgufTensor& tensor) const;
  const std::string& architecture() const { return architecture_; }
  const std::string& file() const { return file_; }

 private:
  const std::vector<double>* values(std::string_view key) const;

  const GgufHeader& header_;
  std::string file_;
  std::string architecture_;
};

// A tensor of a layer, with its name less "blk.N.".
struct LayerTensor {
  std::string_view name;
  const GgufTensor* tensor = nullptr;
};

Layer read_gguf_layer(const GgufSettings& settings, size_t index,
                      const std::vector<LayerTensor>& tensors);

}  // namespace tokenyard
