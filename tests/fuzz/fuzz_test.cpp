#include "base/text.h"
#include "fuzz/mutator.h"
#include "fuzz/target.h"

namespace tokenyard {
namespace {

class Fuzz : public testing::TestWithParam<size_t> {};

TEST_P(Fuzz, AcceptsItsSeedsAndReadsOrRefusesTheirMutations) {
  constexpr int kMutations = 300;
  const FuzzTarget& target = fuzz_targets()[GetParam()];
  const TempDir dir;
  const std::vector<std::string> seeds = target.seeds();
  ASSERT_THAT(seeds, testing::Not(testing::IsEmpty()));
  ASSERT_THAT(target.dictionary(), testing::Not(testing::IsEmpty()));
  for (const std::string& seed : seeds) {
    const std::optional<Error> refusal = target.refusal(seed, dir);
    ASSERT_FALSE(refusal) << refusal->what() << " for " << quote(seed);
  }

  // Without the dictionary, or any edit of a reader's source would change these inputs.
  const Mutator mutator(seeds, {});
  Random random(1);
  int refused = 0;
  for (int i = 0; i < kMutations; ++i) {
    std::string bytes = seeds[i % seeds.size()];
    mutator.mutate(bytes, random);
    ASSERT_NO_THROW(refused += target.refusal(bytes, dir).has_value()) << printable(bytes);
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kMutations) << "no mutation gets past the reader's checks";
}

std::string target_name(const testing::TestParamInfo<size_t>& index) {
  return fold_name(fuzz_targets()[index.param].name);
}

INSTANTIATE_TEST_SUITE_P(Readers, Fuzz, testing::Range<size_t>(0, fuzz_targets().size()),
                         target_name);

}  // namespace
}  // namespace tokenyard
