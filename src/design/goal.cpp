#include "design/goal.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "io/format.h"

namespace tokenyard::design {
namespace {

constexpr double kInfeasible = 1e3;

struct MetricKind {
  enum class Scope { kRequests, kClass, kFleet };

  std::string name;
  Scope scope;
  bool higher_is_better;
  std::function<double(const Summary&, const Measurement&)> read;
};

std::vector<MetricKind> list_kinds() {
  using enum MetricKind::Scope;
  std::vector<MetricKind> kinds;
  for (const auto& [name, latency] : {std::pair("e2el", &Summary::e2el),
                                      {"ttft", &Summary::ttft},
                                      {"tpot", &Summary::tpot},
                                      {"itl", &Summary::itl}}) {
    for (const auto& [prefix, figure] : {std::pair("mean", &Latency::mean_ms),
                                         {"median", &Latency::median_ms},
                                         {"p90", &Latency::p90_ms},
                                         {"p99", &Latency::p99_ms}}) {
      kinds.push_back({fmt::format("{}_{}_ms", prefix, name),
                       latency == &Summary::itl ? kClass : kRequests, false,
                       [a = latency, b = figure](auto& summary, auto&) { return summary.*a.*b; }});
    }
  }
  kinds.insert(
      kinds.end(),
      {{"slo_attainment", kRequests, true, [](auto& s, auto&) { return s.slo_attainment(); }},
       {"request_goodput", kClass, true, [](auto& s, auto&) { return s.request_goodput(); }},
       {"output_throughput", kClass, true, [](auto& s, auto&) { return s.output_throughput(); }},
       {"preemptions", kRequests, false, [](auto& s, auto&) { return 1.0 * s.totals.preemptions; }},
       {"gpu_hours", kFleet, false, [](auto&, auto& m) { return m.result.gpu_hours; }},
       {"cost", kFleet, false, [](auto&, auto& m) { return m.result.cost; }}});
  return kinds;
}

const std::vector<MetricKind>& metric_kinds() {
  static const std::vector<MetricKind> kinds = list_kinds();
  return kinds;
}

struct Estimate {
  double mean = 0;
  double error = 0;
};

Estimate estimate(const Metric& metric, std::span<const Measurement> runs) {
  const auto count = static_cast<double>(runs.size());
  Estimate found;
  for (const Measurement& run : runs) found.mean += metric.of(run);
  found.mean /= count;
  double squares = 0;
  for (const Measurement& run : runs) squares += std::pow(metric.of(run) - found.mean, 2);
  found.error = std::sqrt(ratio(squares, count * (count - 1)));
  return found;
}

}  // namespace

std::vector<std::string> metric_names(std::span<const RequestClass> classes) {
  std::vector<std::string> names;
  for (const MetricKind& kind : metric_kinds()) names.push_back(kind.name);
  for (const RequestClass& each : classes.size() > 1 ? classes : classes.first(0)) {
    for (const MetricKind& kind : metric_kinds()) {
      if (kind.scope != MetricKind::Scope::kFleet) names.push_back(each.name + "." + kind.name);
    }
  }
  return names;
}

Metric Metric::parse(std::string_view text, std::span<const RequestClass> classes) {
  text = trim(text);
  const size_t dot = text.rfind('.');
  const std::string_view name = dot == std::string_view::npos ? text : text.substr(dot + 1);
  const std::vector<MetricKind>& kinds = metric_kinds();
  const auto kind = std::ranges::find(kinds, fold_name(name),
                                      [](const MetricKind& each) { return fold_name(each.name); });
  if (kind == kinds.end())
    throw Error("unknown metric " + quote(name), suggest(name, metric_names({})));
  Metric metric{kind->name, static_cast<size_t>(kind - kinds.begin())};
  if (dot == std::string_view::npos) return metric;

  if (kind->scope == MetricKind::Scope::kFleet)
    throw Error(kind->name + " is of the whole fleet", "leave out the class");
  std::vector<std::string> names;
  for (const RequestClass& each : classes) {
    if (same_class_name(each.name, text.substr(0, dot)))
      return {each.name + "." + metric.name, metric.kind, static_cast<int>(names.size())};
    names.push_back(each.name);
  }
  throw Error("unknown class " + quote(text.substr(0, dot)), suggest(text.substr(0, dot), names));
}

double Metric::of(const Measurement& measurement) const {
  const SimResult& result = measurement.result;
  return metric_kinds()[kind].read(class_index < 0 ? result.summary : result.classes[class_index],
                                   measurement);
}

// Shares near 1 differ in their fourth digit.
std::string Metric::text(double value) const {
  return is_share() ? fmt::format("{:.4f}", value) : rounded(value);
}

bool Metric::higher_is_better() const { return metric_kinds()[kind].higher_is_better; }

double Metric::least_change() const { return is_share() ? 0.0005 : 0.005; }

bool Metric::of_requests() const {
  return metric_kinds()[kind].scope == MetricKind::Scope::kRequests;
}

Requirement Requirement::parse(std::string_view text, std::span<const RequestClass> classes) {
  const size_t sign = text.find_last_of("<>");
  std::string_view rest = sign == std::string_view::npos ? "" : text.substr(sign + 1);
  if (rest.starts_with('=')) rest.remove_prefix(1);
  rest = trim(rest);
  const bool in_percent = rest.ends_with('%');
  const auto bound = parse_number(rest.substr(0, rest.size() - in_percent));
  if (!bound || *bound < 0) {
    throw Error(quote(text) + " is not a metric with a bound",
                "write 'p99_ttft_ms<=5000' or 'slo_attainment>=0.99', in quotes for the shell");
  }
  Requirement requirement{Metric::parse(text.substr(0, sign), classes), text[sign] == '<',
                          in_percent ? *bound / 100 : *bound};
  const Metric& metric = requirement.metric;
  if (requirement.at_most == metric.higher_is_better()) {
    throw Error(quote(text) + " asks for a worse result",
                fmt::format("write {}=", metric.higher_is_better() ? '>' : '<'));
  }
  if (metric.is_share() ? requirement.bound > 1 : in_percent) {
    throw Error(quote(text) + " has a bound of the wrong kind",
                metric.is_share() ? "give a share: 0.99, or 99%" : "give a plain number");
  }
  return requirement;
}

std::string Requirement::describe() const {
  return fmt::format("{}{}{}", metric.name, at_most ? "<=" : ">=", bound);
}

double Requirement::excess(double value) const {
  return std::max(at_most ? change_of(value, bound) : -change_of(value, bound), 0.0);
}

void Goal::set_objective(Metric metric, bool maximize) {
  if (maximize != metric.higher_is_better()) {
    throw Error(fmt::format("{} is better {}", metric.name, maximize ? "low" : "high"),
                maximize ? "use --minimize" : "use --maximize");
  }
  objective = std::move(metric);
}

std::string Goal::describe() const {
  std::string text = (objective.higher_is_better() ? "maximize " : "minimize ") + objective.name;
  for (const Requirement& each : requirements)
    text += (&each == requirements.data() ? ", with " : " and ") + each.describe();
  return text;
}

Score score_runs(const Goal& goal, std::span<const Measurement> runs,
                 std::span<const Measurement> baseline, double caution) {
  Score score{estimate(goal.objective, runs).mean};
  for (const Requirement& each : goal.requirements) {
    const auto [mean, error] = estimate(each.metric, runs);
    score.required.push_back(mean);
    score.excess += each.excess(mean + (each.at_most ? caution : -caution) * error);
  }
  for (size_t i = 0; i < runs.size(); ++i) {
    score.requests += runs[i].result.summary.totals.requests();
    score.dropped += std::max<int64_t>(runs[i].dropped - baseline[i].dropped, 0);
    score.starved += std::max<int64_t>(runs[i].starved - baseline[i].starved, 0);
  }
  const double usual = estimate(goal.objective, baseline).mean;
  const double change = change_of(score.objective, usual);
  score.loss = std::min(1 + (goal.objective.higher_is_better() ? -change : change), kInfeasible);
  if (score.excess > 0) score.loss = kInfeasible * (2 + std::log1p(score.excess));
  if (!score.fair())
    score.loss = kUnfair * (1 + ratio(score.dropped + score.starved, score.requests));
  return score;
}

}  // namespace tokenyard::design
