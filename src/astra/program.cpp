#include "astra/program.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tokenyard::astra {
namespace {

constexpr int64_t kMostLayerVisits = 250'000;  // Layers times micro-batches.

class ProgramBuilder {
 public:
  ProgramBuilder(const Workload& workload, int stage)
      : workload_(workload),
        training_(workload.training),
        layers_(workload.layers),
        stage_(stage),
        begin_(workload.pipeline.stages[stage].begin),
        end_(workload.pipeline.stages[stage].end) {}

  Program build() && {
    const int count = training_.micro_batches;
    const int ahead =
        training_.schedule == Schedule::kGpipe ? count : std::min(training_.pp - 1 - stage_, count);
    for (int batch = 0; batch < count + ahead; ++batch) {
      if (batch < count) forward(batch);
      if (batch >= ahead) backward(batch - ahead);
    }
    update();
    return std::move(steps_);
  }

 private:
  static constexpr int kNone = Step::kNone;

  void forward(int batch) {
    micro_batch_ = batch;
    if (stage_ > 0) receive("activations", stage_ - 1, 2 * batch);
    int gathered = gather(begin_);
    for (int index = begin_; index < end_; ++index) {
      wait_for(gathered);
      const Pass& pass = layers_[index].forward;
      gathered = gather(index + 1);
      compute("forward", index, pass.work);
      wait_for(communicate("forward", index, pass.message));
    }
    if (stage_ + 1 < training_.pp) send("activations", stage_ + 1, 2 * batch);
  }

  // A layer's weight gradient is computed while its input gradient travels. Unsharded gradients
  // pile up until the last micro-batch.
  void backward(int batch) {
    micro_batch_ = batch;
    const bool reduces = training_.sharded || batch + 1 == training_.micro_batches;
    if (stage_ + 1 < training_.pp) receive("gradients", stage_ + 1, 2 * batch + 1);
    int gathered = gather(end_ - 1);
    for (int index = end_ - 1; index >= begin_; --index) {
      const Layer& layer = layers_[index];
      wait_for(gathered);
      gathered = gather(index - 1);
      compute("input_gradient", index, layer.input_gradient.work);
      const int sent = communicate("input_gradient", index, layer.input_gradient.message);
      if (index == begin_ && stage_ > 0) send("gradients", stage_ - 1, 2 * batch + 1);
      compute("weight_gradient", index, layer.weight_gradient.work);
      if (reduces) communicate("weight_gradient", index, layer.weight_gradient.message);
      wait_for(sent);
    }
  }

  void update() {
    micro_batch_ = kNone;
    for (const Tie& tie : workload_.pipeline.ties) {
      if (tie.first != stage_ && tie.second != stage_) continue;
      transmit({.kind = Step::Kind::kTie,
                .label = "tied_weights",
                .message = {.collective = Collective::kAllReduce, .bytes = tie.bytes},
                .other_stage = tie.first + tie.second - stage_});
    }
    wait_for(last_transmission_);
    Work work;
    for (int index = begin_; index < end_; ++index) work += layers_[index].update;
    compute("update", kNone, work);
  }

  // Each is asked for a layer ahead of need.
  int gather(int index) {
    if (index < begin_ || index >= end_) return kNone;
    return communicate("weights", index, layers_[index].gather);
  }

  int communicate(std::string_view label, int layer, const Message& message) {
    if (!message) return kNone;
    return transmit(
        {.kind = Step::Kind::kCollective, .label = label, .layer = layer, .message = message});
  }

  // Tensor-parallel ranks each pass on a whole copy.
  Step hop(Step::Kind kind, std::string_view label, int stage, int tag) const {
    const double bytes = layers_[(stage < stage_ ? begin_ : end_) - 1].boundary_bytes;
    return {.kind = kind,
            .label = label,
            .message = {.bytes = whole_bytes(bytes)},
            .other_stage = stage,
            .tag = tag};
  }

  void send(std::string_view label, int stage, int tag) {
    transmit(hop(Step::Kind::kSend, label, stage, tag));
  }

  void receive(std::string_view label, int stage, int tag) {
    wait_for(add(hop(Step::Kind::kReceive, label, stage, tag)));
  }

  void compute(std::string_view label, int layer, const Work& work) {
    if (work.seconds > 0) ready_ = {add({.label = label, .layer = layer, .work = work})};
  }

  int transmit(Step step) {
    if (last_transmission_ != kNone) step.after = {last_transmission_};
    return last_transmission_ = add(std::move(step));
  }

  int add(Step step) {
    for (const int earlier : ready_) {
      if (std::ranges::count(step.after, earlier) == 0) step.after.push_back(earlier);
    }
    step.micro_batch = micro_batch_;
    steps_.push_back(std::move(step));
    return static_cast<int>(steps_.size()) - 1;
  }

  void wait_for(int step) {
    if (step != kNone) ready_.push_back(step);
  }

  const Workload& workload_;
  const Training& training_;
  const std::vector<Layer>& layers_;
  int stage_;
  int begin_;
  int end_;
  int micro_batch_ = kNone;
  std::vector<int> ready_;  // What the next step waits for: the last compute, and its inputs.
  int last_transmission_ = kNone;
  Program steps_;
};

}  // namespace

std::vector<Program> make_programs(const Workload& workload) {
  const Training& training = workload.training;
  if (std::ssize(workload.layers) * training.micro_batches > kMostLayerVisits) {
    throw Error(fmt::format("{} layers in {} micro-batches pass the limit of {} in all",
                            workload.layers.size(), training.micro_batches, kMostLayerVisits),
                "use fewer --micro-batches");
  }
  std::vector<Program> programs;
  programs.reserve(training.pp);
  for (int stage = 0; stage < training.pp; ++stage)
    programs.push_back(ProgramBuilder(workload, stage).build());
  return programs;
}

}  // namespace tokenyard::astra
