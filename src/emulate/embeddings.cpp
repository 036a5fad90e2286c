#include <fmt/format.h>
#include <openssl/evp.h>

#include <cmath>
#include <numeric>

#include "base/random.h"
#include "emulate/script.h"
#include "io/json.h"

namespace tokenyard::emulate {
namespace {

std::vector<float> unit_vector(uint64_t seed, int dimensions) {
  Random random(seed);
  std::vector<float> vector(dimensions);
  for (float& value : vector) value = static_cast<float>(random.uniform() - 0.5);
  const double norm =
      std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  for (float& value : vector) value = static_cast<float>(value / norm);
  return vector;
}

std::string to_base64(std::span<const std::byte> bytes) {
  std::string text(4 * ceil_div(std::ssize(bytes), 3), '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

// Equal inputs get equal vectors, which mean nothing.
class EmbeddingsScript : public Script {
 public:
  EmbeddingsScript(const Question& question, uint64_t id, int64_t created_s)
      : question_(question), id_(id), created_s_(created_s) {}

  std::string whole(const Usage& usage) const override {
    std::vector<std::string> entries;
    for (const uint64_t hash : question_.input_hashes) {
      const std::vector<float> vector = unit_vector(hash, question_.dimensions);
      const std::string value =
          question_.base64 ? fmt::format("\"{}\"", to_base64(std::as_bytes(std::span(vector))))
                           : fmt::format("[{}]", fmt::join(vector, ","));
      entries.push_back(fmt::format(R"({{"index":{},"object":"embedding","embedding":{}}})",
                                    entries.size(), value));
    }
    return fmt::format(R"({{"id":"embd-{:016x}","object":"list","created":{},"model":{},)"
                       R"("data":[{}],"usage":{{"prompt_tokens":{},"total_tokens":{}}}}})",
                       id_, created_s_, json_string(question_.model), fmt::join(entries, ","),
                       usage.prompt_tokens, usage.prompt_tokens);
  }

 private:
  const Question& question_;
  uint64_t id_;
  int64_t created_s_;
};

}  // namespace

std::unique_ptr<Script> make_embeddings_script(const Question& question, uint64_t id,
                                               int64_t created_s) {
  return std::make_unique<EmbeddingsScript>(question, id, created_s);
}

}  // namespace tokenyard::emulate
