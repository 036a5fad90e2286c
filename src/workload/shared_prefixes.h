#pragma once

#include <cstdint>
#include <vector>

#include "base/random.h"
#include "workload/request.h"

namespace tokenyard {

inline constexpr int kMaxPrefixGroups = 4096;

// Starts prompts with one of several shared texts, for a set share of all prompt tokens.
//
// Every text is cut into segments at the same few ends. A request takes the end just below or just
// above its share, by chance, so that the mean is right. What a prompt is too short to take is
// made up by the next ones.
class SharedPrefixes {
 public:
  // The ends are fitted to `sample`, of prompt lengths. Throws Error if they are too short or too
  // varied to share so much.
  SharedPrefixes(double hit_rate, int groups, std::vector<int32_t> sample, Random random);

  // Sets the prefix, and the session if there is none. A session always has the same text.
  void assign(Request& request);

 private:
  size_t draw_segment_count(int32_t input_tokens);

  double hit_rate_;
  int groups_;
  Random random_;
  std::vector<int32_t> ends_;
  std::vector<PrefixSegment> chains_;  // One for each group, end to end.
  double owed_tokens_ = 0;
};

}  // namespace tokenyard
