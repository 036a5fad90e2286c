#pragma once

#include <memory>
#include <string>

#include "emulate/question.h"

namespace tokenyard::emulate {

struct Usage {
  int64_t prompt_tokens = 0;
  int64_t cached_tokens = 0;
};

// The words of one answer, in the form of its API: whole, or as the events of a stream.
class Script {
 public:
  // `question` must outlive it, and gives its length.
  static std::unique_ptr<Script> make(const Question& question, uint64_t id, int64_t created_s);
  virtual ~Script() = default;

  virtual std::string whole(const Usage& usage) const = 0;

  // Each appends to `out`. The first token's event comes after those that open the stream.
  virtual void add_token(int32_t /*index*/, std::string& /*out*/) const {}
  virtual void add_ending(const Usage& /*usage*/, std::string& /*out*/) const {}
};

std::unique_ptr<Script> make_embeddings_script(const Question& question, uint64_t id,
                                               int64_t created_s);

std::string refusal_body(wire::Api api, const Refusal& refusal);

}  // namespace tokenyard::emulate
