#include "calibrate/uncertainty.h"

#include <algorithm>
#include <cmath>

#include "cost/kernels.h"

namespace tokenyard {
namespace {

constexpr int kEnoughRuns = 20;
constexpr int kLongTokens = 8192;

class Traits {
 public:
  void add(bool present, const std::string& trait) {
    if (present && std::ranges::count(all, trait) == 0) all.push_back(trait);
  }
  std::vector<std::string> all;
};

void add_operators(const Deployment& deployment, Traits& traits) {
  const auto add_types = [&](const std::vector<Matrix>& matrices) {
    for (const Matrix& matrix : matrices) {
      traits.add(true, std::string(name_of(matrix.format.type)) + " weights");
    }
  };
  for (const auto& [block, count] : deployment.model->distinct_blocks()) {
    add_types(block->matrices);
    if (block->experts) add_types(block->experts->matrices);
    traits.add(block->experts.has_value(), "experts");
    traits.add(block->recurrence.has_value(), "recurrent layers");
    if (!block->attention) continue;
    traits.add(block->attention->latent_dim > 0, "latent attention on " + deployment.engine.name());
    traits.add(block->attention->top_k > 0, "sparse attention");
    traits.add(block->attention->window > 0, "windowed attention");
  }
}

void add_layout(const Deployment& deployment, Traits& traits) {
  const Layout& layout = deployment.layout;
  const EngineConfig& engine = deployment.engine;
  traits.add(layout.dp > 1,
             deployment.role == Role::kBoth ? "attention-DP" : "attention-DP in a pool");
  traits.add(layout.pp > 1, "pipelines");
  traits.add(layout.dwdp > 1, "DWDP");
  traits.add(layout.gpus() > deployment.gpu.linked_gpus, "replicas that cross the network");
  traits.add(layout.dp > 1 && engine.overlap, "overlapped exchanges");
  traits.add(layout.ep > 1 && engine.balance_experts, "balanced experts");
  traits.add(engine.speculation.draft_tokens > 0, "speculative decoding");
}

}  // namespace

Shape shape_of(const Workload& workload) {
  if (!workload.trace) return {workload.input_lengths.mean(), workload.output_lengths.mean()};
  Shape shape;
  const std::vector<Request>& requests = workload.trace->requests;
  for (const Request& request : requests) {
    shape.input_tokens += 1.0 * request.input_tokens / requests.size();
    shape.output_tokens += 1.0 * request.output_tokens / requests.size();
  }
  return shape;
}

std::vector<std::string> traits_of(const Fleet& fleet, Shape shape) {
  const Deployment& deployment = fleet.deployment;
  Traits traits;
  traits.add(true, "the GPU " + deployment.gpu.kind);
  traits.add(true, deployment.engine.name());
  add_operators(deployment, traits);
  for (const Pool& pool : fleet.pools()) add_layout(pool.deployment, traits);
  traits.add(fleet.pooled(), "pools on " + deployment.engine.name());
  traits.add(shape.input_tokens > kLongTokens, "inputs over 8K");
  traits.add(shape.output_tokens > kLongTokens, "outputs over 8K");
  return traits.all;
}

// Each is taken to add an independent error of half the usual variance.
double widening(size_t extrapolations) { return std::sqrt(1 + extrapolations / 2.0); }

Bands usual_bands(const Profile& profile, const Fleet& fleet) {
  std::vector<std::string> tags = tags_of(fleet.deployment);
  tags.emplace_back(fleet.pooled() ? "fleet=pooled" : "fleet=unpooled");
  Bands found;
  size_t longest = 0;
  for (const auto& [scope, bands] : profile.errors) {
    if (scope.size() < longest || !holds(scope, tags)) continue;
    longest = scope.size();
    found = bands;
  }
  return found;
}

void set_bands(const Profile& profile, const Fleet& fleet, Uncertainty& uncertainty) {
  uncertainty.bands = usual_bands(profile, fleet);
  const double power = widening(uncertainty.extrapolations.size());
  // A long tail comes from stalls in the measured runs, and has nothing to do with extrapolating.
  constexpr double kLongTail = 2;
  for (Band* band : {&uncertainty.bands.ttft, &uncertainty.bands.tpot}) {
    *band = {std::pow(band->low, power),
             band->high * std::pow(std::min(band->high, kLongTail), power - 1)};
  }
}

Uncertainty assess(const Profile& profile, const Fleet& fleet, Shape shape) {
  Uncertainty result;
  for (const std::string& trait : traits_of(fleet, shape)) {
    const auto runs = profile.evidence.find(trait);
    if (runs == profile.evidence.end() || runs->second < kEnoughRuns) {
      result.extrapolations.push_back(trait);
    }
  }
  set_bands(profile, fleet, result);
  return result;
}

Uncertainty assess(const Fleet& fleet, Shape shape) {
  return fleet.deployment.profile ? assess(*fleet.deployment.profile, fleet, shape) : Uncertainty();
}

Uncertainty assess(const Run& run) {
  const Totals& totals = run.result.summary.totals;
  return assess(run.fleet, {ratio(totals.input_tokens, totals.completed()),
                            ratio(totals.output_tokens, totals.completed())});
}

}  // namespace tokenyard
