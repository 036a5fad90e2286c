#include "launch/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <unordered_map>

namespace tokenyard {
namespace {

// The largest chunk that ends wherever a shared stretch does within a prompt.
int chunk_tokens(const Workload& workload, int64_t most_requests) {
  constexpr int kUsual = 512;
  int tokens = 0;
  RequestStream stream(workload);
  for (int64_t i = 0; i < most_requests; ++i) {
    const auto request = stream.next();
    if (!request) break;
    for (const PrefixSegment& segment : request->prefix) {
      if (segment.end_token < request->input_tokens) tokens = std::gcd(tokens, segment.end_token);
    }
  }
  return tokens == 0 ? kUsual : tokens;
}

class ChunkIds {
 public:
  explicit ChunkIds(int chunk_tokens) : chunk_tokens_(chunk_tokens) {}

  std::vector<int64_t> of(const Request& request) {
    std::vector<int64_t> ids(ceil_div(request.input_tokens, chunk_tokens_));
    auto segment = request.prefix.begin();
    for (size_t i = 0; i < ids.size(); ++i) {
      const int64_t end = std::min<int64_t>((i + 1) * chunk_tokens_, request.input_tokens);
      while (segment != request.prefix.end() && segment->end_token < end) ++segment;
      ids[i] = segment == request.prefix.end()
                   ? next_
                   : shared_.try_emplace(mix(segment->key, end), next_).first->second;
      if (ids[i] == next_) ++next_;
    }
    return ids;
  }

 private:
  int chunk_tokens_;
  int64_t next_ = 0;
  std::unordered_map<uint64_t, int64_t> shared_;
};

}  // namespace

Replay write_replay(const Workload& workload, size_t most_bytes) {
  constexpr size_t kShortestLine = 64;
  const int64_t most_requests = most_bytes / kShortestLine + 1;
  Replay replay{.chunk_tokens = chunk_tokens(workload, most_requests)};
  ChunkIds ids(replay.chunk_tokens);
  int64_t without_prompt = 0;
  int64_t without_output = 0;
  RequestStream stream(workload);
  while (const auto request = stream.next()) {
    if (replay.lines.size() > most_bytes || replay.requests + without_prompt == most_requests) {
      replay.notes.push_back(
          fmt::format("all but the first {} of {} requests, to keep the file small",
                      replay.requests + without_prompt, workload.num_requests));
      break;
    }
    if (request->input_tokens == 0) {
      ++without_prompt;
      continue;
    }
    without_output += request->output_tokens == 0;
    ++replay.requests;
    fmt::format_to(std::back_inserter(replay.lines),
                   R"({{"timestamp":{:.3f},"input_length":{},"output_length":{},"hash_ids":[{}]}})"
                   "\n",
                   to_millis(request->arrival_ns), request->input_tokens,
                   std::max(request->output_tokens, 1), fmt::join(ids.of(*request), ","));
  }
  if (without_prompt > 0)
    replay.notes.push_back(fmt::format("requests with an empty prompt ({})", without_prompt));
  if (without_output > 0) {
    replay.notes.push_back(fmt::format("outputs of 0 tokens ({}), which get 1", without_output));
  }
  return replay;
}

}  // namespace tokenyard
