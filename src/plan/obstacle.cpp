#include "plan/obstacle.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "plan/search.h"

namespace tokenyard {
namespace {

using Options = std::vector<std::vector<Option>>;

std::optional<Fleet> solve(const PlanQuestion& question) {
  const Traffic traffic(question.workload);
  const Options options = list_options(question, traffic);
  const Judge judge(question);
  const Search search(question, traffic, judge);
  const std::vector<Finding> findings = search.crown(search.settle(search.screen(options, 3, 2)));
  return findings.empty() ? std::nullopt : std::optional(findings.front().trial.candidate.fleet);
}

std::string describe(const Fleet& fleet) {
  return fmt::format("{} × {} ({})", fleet.gpus(), printable(fleet.deployment.gpu.name),
                     fleet.describe());
}

// The value of `measure` that the required share of every class stays within.
template <typename Measure>
double required_quantile(const std::vector<RequestRecord>& records, const Traffic& traffic,
                         double attainment, Measure measure) {
  std::vector<std::pair<double, size_t>> order;
  order.reserve(records.size());
  for (const RequestRecord& record : records) order.emplace_back(measure(record), order.size());
  std::ranges::sort(order, std::greater());
  std::vector<double> above(traffic.objectives.size());
  for (const auto& [value, index] : order) {
    double& share = above[records[index].class_index] += traffic.samples[index].share;
    if (share > 1 - attainment) return value;
  }
  return 0;
}

// The user's own constraints are the first thing to lift.
std::optional<Error> blame_constraints(const PlanQuestion& question, bool anything_fits) {
  std::vector<std::string> flags;
  const auto note = [&](const char* flag, std::optional<int> value) {
    if (value) flags.push_back(fmt::format("{} {}", flag, *value));
  };
  note("--tp", question.fixed.layout.tp);
  note("--pp", question.fixed.layout.pp);
  note("--dp", question.fixed.layout.dp);
  note("--ep", question.fixed.layout.ep);
  note("--dwdp", question.fixed.layout.dwdp);
  note("--replicas", question.fixed.replicas);
  note("--max-num-seqs", question.fixed.max_num_seqs);
  note("--max-num-batched-tokens", question.fixed.max_num_batched_tokens);
  const std::string problem = anything_fits ? "no fleet meets the objectives with "
                                            : "the model does not fit in GPU memory with ";
  PlanQuestion freed = question;
  freed.fixed = {.overlap = question.fixed.overlap};
  if (const auto fleet = flags.empty() ? std::nullopt : solve(freed)) {
    return Error(problem + join(flags, " "), "without that, " + describe(*fleet) + " works");
  }
  if (!question.total_gpus) return std::nullopt;

  std::vector<int> sizes;
  freed.total_gpus.reset();
  for (const auto& options : list_options(freed, Traffic(question.workload))) {
    sizes.push_back(options.front().fleet.deployment.layout.gpus());
  }
  std::ranges::sort(sizes);
  for (auto size = std::ranges::upper_bound(sizes, *question.total_gpus); size != sizes.end();
       size = std::ranges::upper_bound(sizes, *size)) {
    freed.total_gpus = *size;
    if (const auto fleet = solve(freed)) {
      return Error(fmt::format("{}--total-gpus {}", problem, *question.total_gpus),
                   fmt::format("--total-gpus {} works: {}", *size, describe(*fleet)));
    }
  }
  return std::nullopt;
}

Error blame_memory(const PlanQuestion& question) {
  Deployment deployment = question.fleets.front().deployment;
  const std::vector<Layout> layouts =
      usual_layouts(*deployment.model, deployment.gpu, question.fixed.layout);
  deployment.layout =
      layouts.empty() ? question.fixed.layout.simplest(*deployment.model) : layouts.back();
  try {
    check_deployment(deployment);
  } catch (const Error& error) {
    return error;
  }
  return {fmt::format("no layout fits in {} GPUs", question.total_gpus.value_or(Fleet::kMaxGpus)),
          "allow more GPUs, or try a larger GPU or --quantization"};
}

std::optional<Error> blame_lengths(const PlanQuestion& question, const Traffic& traffic,
                                   const Options& by_layout) {
  const Deployment* roomiest = &by_layout.front().front().fleet.deployment;
  for (const auto& options : by_layout) {
    const Deployment& deployment = options.front().fleet.deployment;
    if (plan_memory(deployment).pool.tokens() > plan_memory(*roomiest).pool.tokens()) {
      roomiest = &deployment;
    }
  }
  const std::vector<RequestRecord> records = serve_alone(*roomiest, traffic);
  const auto quantile = [&](auto measure) {
    return required_quantile(records, traffic, question.attainment, measure);
  };
  const auto outcome = static_cast<size_t>(
      quantile([](const RequestRecord& r) { return static_cast<double>(r.outcome); }));
  if (outcome == 0) return std::nullopt;

  double failing = 0;
  for (size_t i = 0; i < records.size(); ++i) {
    if (!records[i].completed()) failing += traffic.samples[i].share / traffic.objectives.size();
  }
  const std::string message = fmt::format("about {:.0f}% of the requests fail on every layout: {}",
                                          100 * failing, kOutcomes[outcome].reason);
  const double needed =
      quantile([](const RequestRecord& r) { return 1.0 * r.input_tokens + r.output_tokens; });
  if (needed > roomiest->engine.max_model_len) {
    return Error(message,
                 fmt::format("the limit is {} tokens, and they need --max-model-len {:.0f}",
                             roomiest->engine.max_model_len, needed));
  }
  return Error(message,
               fmt::format("they need up to {:.0f} tokens and the largest cache holds {}; "
                           "try --kv-cache-dtype fp8, a larger GPU, or a lower --attainment",
                           needed, plan_memory(*roomiest).pool.tokens()));
}

// How many times each objective a request takes when it runs alone.
struct Excess {
  double ttft = 0;
  double tpot = 0;

  double total() const { return std::max(ttft, 1.0) * std::max(tpot, 1.0); }
};

Excess least_excess(const PlanQuestion& question, const Traffic& traffic,
                    const Options& by_layout) {
  std::optional<Excess> least;
  for (const auto& options : by_layout) {
    for (const Option& option : options) {
      const std::vector<RequestRecord> records = serve_alone(option.fleet.deployment, traffic);
      const auto ratio = [&](Nanos (RequestRecord::*latency)() const, Nanos Objectives::*limit) {
        return required_quantile(
            records, traffic, question.attainment, [&](const RequestRecord& r) {
              return r.completed() ? 1.0 * (r.*latency)() / traffic.objectives[r.class_index].*limit
                                   : HUGE_VAL;
            });
      };
      const Excess excess{ratio(&RequestRecord::ttft_ns, &Objectives::ttft_ns),
                          ratio(&RequestRecord::tpot_ns, &Objectives::tpot_ns)};
      if (!least || excess.total() < least->total()) least = excess;
    }
  }
  return *least;
}

// Loosens an objective to two digits, and returns its new value as the user would write it.
std::string loosen(Nanos& objective_ns, double factor, const char* prefix) {
  if (objective_ns == kNever || factor <= 1) return "";
  const double millis = std::min(to_millis(objective_ns) * factor, to_millis(kLongestTime) / 2);
  const double unit = std::pow(10, std::floor(std::log10(millis)) - 1);
  objective_ns = from_millis(std::ceil(millis / unit) * unit);
  return fmt::format("{}{}", prefix, to_millis(objective_ns));
}

Error blame_objectives(const PlanQuestion& question, const Traffic& traffic,
                       const Options& by_layout) {
  const Excess excess = least_excess(question, traffic, by_layout);
  std::vector<std::string> causes;
  if (excess.ttft > 1)
    causes.push_back(fmt::format("{:.2f} times the TTFT objective", excess.ttft));
  if (excess.tpot > 1)
    causes.push_back(fmt::format("{:.2f} times the TPOT objective", excess.tpot));
  const std::string message =
      causes.empty()
          ? fmt::format(
                "no fleet meets the objectives under this load: {} leaves too "
                "little room above a request's time alone",
                excess.ttft > excess.tpot ? "TTFT" : "TPOT")
          : "no fleet meets the objectives: on the fastest layout, a request alone takes " +
                join(causes, " and ");

  for (const double room : {1.05, 1.2, 1.5, 2.5, 5.0, 20.0}) {
    PlanQuestion relaxed = question;
    std::string flags;
    for (RequestClass& c : relaxed.workload.classes) {
      const bool named = relaxed.workload.classes.size() > 1 || c.name != RequestClass().name;
      const std::string values =
          loosen(c.objectives.ttft_ns, excess.ttft * room, named ? ":ttft=" : " --ttft ") +
          loosen(c.objectives.tpot_ns, excess.tpot * room, named ? ":tpot=" : " --tpot ");
      flags += named && !values.empty() ? " --class " + printable(c.name) + values : values;
    }
    if (const auto fleet = flags.empty() ? std::nullopt : solve(relaxed)) {
      return {message, fmt::format("{} works, on {}", trim(flags), describe(*fleet))};
    }
  }
  return {message, "try a faster GPU, --quantization, a lighter load or a lower --attainment"};
}

// `unpooled` works, so the fault lies with the prefill pool or with having two.
Error blame_pools(const PlanQuestion& question, Fleet unpooled) {
  const std::string hint = "without pools, " + describe(unpooled) + " works";
  Deployment prefill = unpooled.deployment;
  const std::vector<Layout> layouts =
      usual_layouts(*prefill.model, prefill.gpu, question.prefill.layout);
  prefill.layout =
      layouts.empty() ? question.prefill.layout.simplest(*prefill.model) : layouts.back();
  unpooled.set_prefill({prefill});
  try {
    check_fleet(unpooled);
  } catch (const Error& error) {
    return error;
  }
  if (question.total_gpus) {
    return {fmt::format("no two pools within --total-gpus {} meet the objectives",
                        *question.total_gpus),
            hint};
  }
  if (question.prefill.replicas) {
    return {fmt::format("no fleet meets the objectives with --prefill-replicas {}",
                        *question.prefill.replicas),
            hint};
  }
  return {fmt::format("no fleet with pools meets the objectives: handing a request over adds "
                      "{:.0f} ms or more to its TTFT",
                      prefill.coefficients.handover_us / 1000),
          hint};
}

}  // namespace

Error find_obstacle(const PlanQuestion& question, const Traffic& traffic) {
  if (question.pools == PlanQuestion::Pools::kWith) {
    if (const auto fleet = solve(question)) return blame_pools(question, *fleet);
  }
  const Options by_layout = list_options(question, traffic);
  if (by_layout.empty()) {
    const LayoutFilter& fixed = question.fixed.layout;
    const Deployment& deployment = question.fleets.front().deployment;
    const bool valid = !usual_layouts(*deployment.model, deployment.gpu, fixed).empty();
    const auto error = valid ? blame_constraints(question, false) : std::nullopt;
    return error ? *error : blame_memory(question);
  }
  if (const auto error = blame_constraints(question, true)) return *error;
  if (const auto error = blame_lengths(question, traffic, by_layout)) return *error;
  return blame_objectives(question, traffic, by_layout);
}

}  // namespace tokenyard
