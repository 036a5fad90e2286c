#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "workload/request.h"

namespace tokenyard::wire {

// With no tokenizer, a prompt is measured in bytes of text. A token id counts as one token's worth.
inline constexpr int kBytesPerToken = 4;
inline constexpr int kBlockTokens = 128;  // Of each hash.

// What routing needs from a request's body. None of it is the user's text.
struct RequestFacts {
  std::string model;
  bool stream = false;
  bool wants_usage = false;  // stream_options.include_usage.
  std::optional<int64_t> max_output_tokens;
  uint64_t session = 0;  // A hash of prompt_cache_key, user or metadata.user_id.
  std::string previous_response_id;

  int32_t prompt_tokens = 0;          // At kBytesPerToken.
  std::vector<PrefixSegment> prefix;  // The keys are this process's own.

  // Where each top-level "priority" has its value.
  struct Span {
    size_t offset;
    size_t bytes;
  };
  std::vector<Span> priority_values;
};

// Reads the requests of every Api. It keeps buffers between calls, and is not thread-safe.
class RequestReader {
 public:
  explicit RequestReader(int block_tokens = kBlockTokens);
  ~RequestReader();

  // Nothing, unless `body` is a JSON object. Values that routing does not need are not checked,
  // and one of an odd type is passed over: it is the engine that judges a request. `body` may
  // gain capacity.
  std::optional<RequestFacts> read(std::string& body);

 private:
  struct State;
  size_t block_bytes_;
  std::unique_ptr<State> state_;
};

// `body`, which gave `facts`, with this priority and no other change.
std::string with_priority(std::string_view body, const RequestFacts& facts, int32_t priority);

}  // namespace tokenyard::wire
