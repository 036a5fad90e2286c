#include "workload/workload.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {
namespace {

constexpr double kLeastBurstiness = 0.001;
constexpr double kMostSigma = 5;

// Conditions say what is allowed, so that NaN fails them.
template <typename Number>
void require(bool allowed, std::string_view flag, Number value, std::string_view range) {
  if (allowed) return;
  throw Error(fmt::format("{} cannot be {}", flag, value), fmt::format("give a number {}", range));
}

void check_arrivals(const Workload& workload) {
  const double rate = workload.request_rate.value_or(1);
  const double sigma = workload.arrival_sigma.value_or(0);
  require(rate > 0, "--request-rate", rate, "above 0");
  require(workload.burstiness >= kLeastBurstiness, "--burstiness", workload.burstiness,
          fmt::format("of at least {}; 1 is Poisson, and less is burstier", kLeastBurstiness));
  require(sigma >= 0 && sigma <= kMostSigma, "--arrival-sigma", sigma,
          fmt::format("from 0 to {}", kMostSigma));
  require(workload.time_scale > 0 && std::isfinite(workload.time_scale), "--time-scale",
          workload.time_scale, "above 0; 2 puts arrivals twice as far apart");
  require(rate / workload.time_scale > 0, "--request-rate", rate, "far enough from 0 to be scaled");
  if (workload.arrival_sigma && workload.burstiness != 1) {
    throw Error("--burstiness and --arrival-sigma both set the gaps between arrivals", "keep one");
  }
}

void check_prefixes(const Workload& workload) {
  require(workload.prefix_hit_rate >= 0 && workload.prefix_hit_rate <= 1, "--prefix-hit-rate",
          workload.prefix_hit_rate, "from 0 to 1");
  require(workload.prefix_groups >= 1 && workload.prefix_groups <= kMaxPrefixGroups,
          "--prefix-groups", workload.prefix_groups, fmt::format("from 1 to {}", kMaxPrefixGroups));
  if (workload.prefix_hit_rate > 0 && workload.trace && !workload.trace->segments.empty()) {
    throw Error("--prefix-hit-rate is set, but the trace has prefix hashes of its own",
                "leave it out, or ignore the hashes with --columns hashes=none");
  }
}

void add_trace_notes(const Workload& workload, std::vector<std::string>& notes) {
  const Trace& trace = *workload.trace;
  if (trace.requests.empty()) return;
  if (workload.expected_requests() > std::ssize(trace.requests)) {
    notes.push_back(fmt::format("the trace's {} requests are repeated to make {}{}",
                                trace.requests.size(), workload.expected_requests(),
                                trace.segments.empty() ? "" : ", with new prefixes in each pass"));
  }
  if (workload.load) {
    if (trace.has_times) notes.emplace_back("the trace gives only lengths, and the load arrivals");
  } else if (trace.has_times && workload.request_rate) {
    notes.emplace_back("--request-rate replaces the trace's arrival times");
  } else if (!trace.has_times && !workload.request_rate && workload.max_concurrency == 0) {
    notes.emplace_back("all requests arrive at once; spread them with --request-rate");
  }
  for (const RequestClass& request_class : workload.classes) {
    if (!request_class.input_lengths && !request_class.output_lengths) continue;
    notes.push_back("the lengths of the class " + quote(request_class.name) +
                    " have no effect with a trace");
  }
}

}  // namespace

void check_classes(const std::vector<RequestClass>& classes) {
  if (classes.empty() || classes.size() > kMaxClasses) {
    throw Error(fmt::format("there are {} classes", classes.size()),
                fmt::format("declare from 1 to {}", kMaxClasses));
  }
  for (auto one = classes.begin(); one != classes.end(); ++one) {
    require(one->share >= 0 && std::isfinite(one->share), "a class's share", one->share,
            "from 0 up");
    const auto same = [&](const RequestClass& other) {
      return same_class_name(one->name, other.name);
    };
    if (std::any_of(classes.begin(), one, same)) {
      throw Error("the class " + quote(one->name) + " is declared twice",
                  "put all its settings in one --class");
    }
  }
}

int64_t Workload::expected_requests() const {
  return load ? std::llround(std::min<double>(num_requests, load->requests())) : num_requests;
}

std::optional<double> Workload::mean_rate() const {
  if (load) return load->requests() / to_seconds(load->end_ns());
  if (request_rate) {
    return std::isinf(*request_rate) ? std::nullopt : std::optional(*request_rate / time_scale);
  }
  if (!trace || trace->requests.empty() || num_requests < 2) return std::nullopt;
  const Nanos span = TraceReplay::arrival_ns(*trace, num_requests - 1);
  if (span == 0) return std::nullopt;
  return static_cast<double>(num_requests - 1) / (to_seconds(span) * time_scale);
}

void Workload::check() const {
  require(num_requests >= 0, "--num-prompts", num_requests, "from 0 up");
  require(max_concurrency >= 0, "--max-concurrency", max_concurrency,
          "from 1 up, or 0 for no limit");
  check_arrivals(*this);
  check_prefixes(*this);
  check_classes(classes);
}

std::vector<std::string> Workload::notes() const {
  std::vector<std::string> all;
  if (trace) add_trace_notes(*this, all);
  if (!request_rate && !load && (burstiness != 1 || arrival_sigma)) {
    all.push_back(fmt::format("{} has no effect without --request-rate",
                              arrival_sigma ? "--arrival-sigma" : "--burstiness"));
  }
  if (time_scale != 1 && !mean_rate()) {
    all.emplace_back("--time-scale has no effect when all requests arrive at once");
  }
  if (prefix_groups != 1 && prefix_hit_rate == 0) {
    all.emplace_back("--prefix-groups has no effect without --prefix-hit-rate");
  }
  return all;
}

}  // namespace tokenyard
