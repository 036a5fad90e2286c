#include "astra/estimate.h"

#include <algorithm>

#include "astra/ranks.h"
#include "cost/collectives.h"

namespace tokenyard::astra {
namespace {

double network_seconds(const Step& step, int stage, const Training& training) {
  const Group group = group_of(step, stage * training.tp * training.dp, training);
  // Collectives takes its GPUs to be neighbours; of spaced ones, fewer share a link.
  Gpu gpu = training.gpu;
  gpu.linked_gpus = std::max(gpu.linked_gpus / group.stride, 1);
  const Collectives collectives(gpu, training.coefficients);
  const auto bytes = static_cast<double>(step.message.bytes);
  switch (step.message.collective) {
    case Collective::kAllReduce: return collectives.all_reduce(group.count, bytes).seconds(1);
    case Collective::kAllGather:
      return collectives.all_gather(group.count, bytes * group.count).seconds(1);
    case Collective::kReduceScatter: return collectives.all_gather(group.count, bytes).seconds(1);
    case Collective::kAllToAll:
      return collectives.staged_all_to_all({.dp = group.count, .ep = group.count}, 1, bytes)
          .seconds(1);
    case Collective::kNone: break;
  }
  return collectives.stage_hop({}, 0, bytes).seconds(1);
}

// Plays one rank of each stage.
class Replay {
 public:
  Replay(const std::vector<Program>& programs, const Training& training)
      : programs_(programs), training_(training), ends_(programs.size()) {}

  double seconds() {
    for (bool moved = true; moved;) {
      moved = false;
      for (int stage = 0; stage < training_.pp; ++stage) {
        while (advance(stage)) moved = true;
      }
    }
    double last = 0;
    for (int stage = 0; stage < training_.pp; ++stage) {
      TY_CHECK(ends_[stage].size() == programs_[stage].size());
      for (const double end : ends_[stage]) last = std::max(last, end);
    }
    return last;
  }

 private:
  bool advance(int stage) {
    std::vector<double>& ends = ends_[stage];
    if (ends.size() == programs_[stage].size()) return false;
    const Step& step = programs_[stage][ends.size()];
    double time = 0;
    for (const int earlier : step.after) time = std::max(time, ends[earlier]);
    if (step.kind == Step::Kind::kReceive) {
      const auto arrival = arrivals_.find({stage, step.tag});
      if (arrival == arrivals_.end()) return false;
      time = std::max(time, arrival->second);
    } else {
      time += step.kind == Step::Kind::kCompute ? step.work.seconds
                                                : network_seconds(step, stage, training_);
    }
    if (step.kind == Step::Kind::kSend) arrivals_[{step.other_stage, step.tag}] = time;
    ends.push_back(time);
    return true;
  }

  const std::vector<Program>& programs_;
  const Training& training_;
  std::vector<std::vector<double>> ends_;           // Of each stage's steps so far.
  std::map<std::pair<int, int>, double> arrivals_;  // By stage and tag.
};

}  // namespace

Estimate estimate(const std::vector<Program>& programs, const Training& training) {
  Estimate result{Replay(programs, training).seconds()};
  for (const Program& program : programs) {
    double seconds = 0;
    for (const Step& step : program) seconds += step.work.seconds;
    result.compute_s = std::max(result.compute_s, seconds);
  }
  return result;
}

}  // namespace tokenyard::astra
