#include "astra/training.h"

#include <fmt/core.h>

#include <algorithm>

namespace tokenyard::astra {

std::string Training::describe() const {
  std::string text = tp > 1 ? fmt::format("TP {}, ", tp) : "";
  text += fmt::format("{} {}", sharded ? "FSDP" : "DP", dp);
  if (ep > 1) text += fmt::format(", EP {}", ep);
  if (pp > 1) text += fmt::format(", PP {}", pp);
  return text;
}

void check(const Training& t) {
  if (const int64_t gpus = int64_t{t.tp} * t.dp * t.pp; gpus > Training::kMaxGpus) {
    throw Error(fmt::format("--tp, --dp and --pp give {} GPUs, and the limit is {}", gpus,
                            Training::kMaxGpus),
                "use fewer");
  }
  if (t.tp % t.ep_across_tp() != 0) {
    throw Error(fmt::format("--ep {} does not divide the {} GPUs that --tp {} and --dp {} give",
                            t.ep, t.tp * t.dp, t.tp, t.dp),
                fmt::format("experts use those same GPUs: try --dp {}", t.ep));
  }
  if (t.batch_size % t.micro_batches != 0) {
    throw Error(fmt::format("--micro-batches {} does not divide --batch-size {}", t.micro_batches,
                            t.batch_size),
                "each micro-batch is an equal part of a replica's batch");
  }
  if (t.sharded && t.dp == 1) throw Error("--fsdp has no ranks to shard over", "add --dp 8");
  if (t.type == NumberType::kFp8 && t.gpu.fp8_flops == 0)
    throw Error("the GPU has no fp8 arithmetic", "try --dtype bf16");
}

Coefficients training_coefficients(const Profile& profile, const Gpu& gpu) {
  std::vector<std::string> tags = tags_of({.gpu = gpu});
  std::erase_if(tags, [](const std::string& tag) { return tag.starts_with("engine="); });
  return resolve(profile, std::move(tags));
}

}  // namespace tokenyard::astra
