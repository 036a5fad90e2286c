#include "astra/ranks.h"

#include <algorithm>
#include <cstdlib>

namespace tokenyard::astra {
namespace {

int stride_of(Peers peers, const Training& training) {
  if (peers == Peers::kTensor) return 1;
  return training.tp * (peers == Peers::kExpertCopies ? training.ep_across_dp() : 1);
}

}  // namespace

Group group_of(const Step& step, int rank, const Training& training) {
  if (step.kind != Step::Kind::kCollective) {
    const int offset = (step.other_stage - stage_of(rank, training)) * training.tp * training.dp;
    return {std::min(rank, rank + offset), std::abs(offset), 2};
  }
  const int stride = stride_of(step.message.peers, training);
  const int count = ranks_among(step.message.peers, training);
  return {rank - rank / stride % count * stride, stride, count};
}

}  // namespace tokenyard::astra
