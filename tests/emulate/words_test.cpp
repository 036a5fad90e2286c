#include "emulate/words.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

namespace tokenyard::emulate {
namespace {

size_t common_words(const std::string& a, const std::string& b) {
  return (std::ranges::mismatch(a, b).in1 - a.begin()) / 4;
}

TEST(PromptText, IsSharedAsFarAsItsSegmentsAre) {
  const std::array<PrefixSegment, 2> chain{{{1, 32}, {2, 96}}};
  const std::array<PrefixSegment, 2> fork{{{1, 32}, {3, 96}}};
  const Request request{.input_tokens = 200, .prefix = chain};
  const std::string text = prompt_text(request, 0, 7);
  EXPECT_EQ(text.size(), 800);
  EXPECT_EQ(std::ranges::count(text, ' '), 200);
  EXPECT_EQ(common_words(text, prompt_text(request, 1, 7)), 96);
  EXPECT_EQ(common_words(text, prompt_text({.input_tokens = 96, .prefix = fork}, 1, 7)), 32);
  EXPECT_EQ(common_words(text, prompt_text({.input_tokens = 200}, 1, 7)), 0);
  EXPECT_EQ(common_words(text, prompt_text(request, 0, 8)), 0);
}

}  // namespace
}  // namespace tokenyard::emulate
