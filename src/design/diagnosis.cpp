#include "design/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.h"
#include "io/format.h"

namespace tokenyard::design {
namespace {

constexpr size_t kSlowestListed = 5;
constexpr std::array kLengthCuts = {0.5, 0.9, 0.98, 1.0};

std::vector<Group> by_length(std::vector<RequestRecord> records,
                             std::span<const RequestClass> classes) {
  std::ranges::sort(records, {}, &RequestRecord::input_tokens);
  std::vector<Group> groups;
  auto begin = records.begin();
  for (const double cut : kLengthCuts) {
    if (begin == records.end()) break;
    const int32_t longest = records[static_cast<size_t>(cut * (records.size() - 1))].input_tokens;
    const auto end = std::ranges::upper_bound(records, longest, {}, &RequestRecord::input_tokens);
    if (end <= begin) continue;
    groups.push_back(
        {fmt::format("{} to {}", with_commas(begin->input_tokens), with_commas(longest)),
         measure_records({begin, end}, classes, kNever).result.summary});
    begin = end;
  }
  return groups;
}

double imbalance_of(const Measurement& run) {
  std::vector<double> tokens(std::max<size_t>(run.result.replica_requests.size(), 1));
  for (const RequestRecord& record : run.records) {
    if (record.completed()) tokens[record.replica] += record.input_tokens + record.output_tokens;
  }
  return ratio(std::ranges::max(tokens) * tokens.size(),
               std::accumulate(tokens.begin(), tokens.end(), 0.0));
}

std::string latency_text(const Diagnosis& found) {
  std::vector<std::string> parts;
  for (const auto& [name, seconds] : found.all.mean_phases()) {
    const std::string_view where = name == "held"        ? "held at the router"
                                   : name == "queued"    ? "queued in an engine"
                                   : name == "preempted" ? "stalled by preemption"
                                                         : name;
    if (seconds * 1000 > 0.005 * found.all.e2el.mean_ms)
      parts.push_back(fmt::format("{} {}", duration_text(seconds), where));
  }
  return fmt::format("A request takes {}: {}.", duration_text(found.all.e2el.mean_ms / 1000),
                     join(parts, ", "));
}

std::string preemptions_text(const Diagnosis& found) {
  if (found.all.totals.preemptions == 0) return "None is preempted.";
  return fmt::format(
      "{} of requests are preempted, {} times each.", percent(found.preempted_share()),
      rounded(ratio(found.all.totals.preemptions, found.all.totals.preempted_requests)));
}

std::string cache_text(const Diagnosis& found) {
  std::string text =
      fmt::format("A busy engine runs {} requests in {} of its cache, and is full {} of the time.",
                  rounded(found.running), percent(found.kv_usage), percent(found.full_share));
  if (found.shares_prefixes)
    text +=
        fmt::format(" {} of prompt tokens are found cached.", percent(found.all.prefix_hit_rate()));
  return text;
}

std::string imbalance_text(const Diagnosis& found) {
  return fmt::format("The busiest engine serves {:.2f} times the mean of tokens.", found.imbalance);
}

std::string scaling_text(const Diagnosis& found) {
  return fmt::format(
      "{} replicas are paid for on average, with {} requests each; {} are started in a run.",
      rounded(found.replicas), rounded(found.in_system), rounded(found.starts));
}

std::string overview_text(const Diagnosis& found) {
  return fmt::format("{} {} {}{}", latency_text(found), preemptions_text(found), cache_text(found),
                     found.starts > 0 ? " " + scaling_text(found) : "");
}

std::string slowest_text(const Diagnosis& found) {
  std::vector<std::string> lines;
  for (const RequestRecord& record : found.slowest) {
    const auto span = [](Nanos from, Nanos to) { return duration_text(to_seconds(to - from)); };
    lines.push_back(fmt::format("{} for {} tokens in and {} out: held {}, queued {}, {}.",
                                span(record.arrival_ns, record.finish_ns), record.input_tokens,
                                record.output_tokens, span(record.arrival_ns, record.dispatched_ns),
                                span(record.dispatched_ns, record.scheduled_ns),
                                count_of(record.preemptions, "preemption")));
  }
  return join(lines, "\n");
}

std::string groups_text(const std::vector<Group>& groups, std::string_view noun) {
  std::vector<std::string> lines;
  lines.reserve(groups.size());
  for (const auto& [name, summary] : groups) {
    lines.push_back(fmt::format(
        "{} {}: {}, mean {}, p99 TTFT {}, {} within objectives.", noun, name,
        count_of(summary.totals.requests(), "request"), duration_text(summary.e2el.mean_ms / 1000),
        duration_text(summary.ttft.p99_ms / 1000), percent(summary.slo_attainment())));
  }
  return join(lines, "\n");
}

struct Query {
  const char* name;
  std::string (*answer)(const Diagnosis&);
};

constexpr Query kQueries[] = {
    {"overview", overview_text},
    {"latency", latency_text},
    {"preemptions", preemptions_text},
    {"cache", cache_text},
    {"imbalance", imbalance_text},
    {"slowest", slowest_text},
    {"lengths", [](const Diagnosis& found) { return groups_text(found.lengths, "Prompts of"); }},
    {"classes", [](const Diagnosis& found) { return groups_text(found.classes, "Class"); }},
    {"scaling", scaling_text}};

}  // namespace

Diagnosis::Diagnosis(const Run& whole, std::span<const Measurement> runs) {
  const Workload& workload = whole.workload;
  shares_prefixes = workload.shares_prefixes();
  std::vector<RequestRecord> records;
  EngineUse use;
  double replica_seconds = 0;
  double seconds = 0;
  for (const Measurement& run : runs) {
    records.insert(records.end(), run.records.begin(), run.records.end());
    for (const EngineUse& engine : run.engines) {
      for (const auto sum :
           {&EngineUse::seconds, &EngineUse::running, &EngineUse::kv_usage, &EngineUse::full})
        use.*sum += engine.*sum;
    }
    imbalance += imbalance_of(run) / runs.size();
    starts += run.result.scaling ? ratio(run.result.scaling->starts, runs.size()) : 0;
    replica_seconds += run.result.gpu_hours * 3600 / whole.fleet.deployment.layout.gpus();
    seconds += run.result.summary.duration_s;
  }
  running = ratio(use.running, use.seconds);
  kv_usage = ratio(use.kv_usage, use.seconds);
  full_share = ratio(use.full, use.seconds);

  const SimResult pooled = measure_records(records, workload.classes, kNever).result;
  all = pooled.summary;
  replicas = ratio(replica_seconds, seconds);
  in_system = ratio(all.e2el.mean_ms / 1000 * all.totals.completed(), replica_seconds);
  for (size_t i = 0; i < pooled.classes.size(); ++i)
    classes.push_back({workload.classes[i].name, pooled.classes[i]});
  lengths = by_length(records, workload.classes);

  std::erase_if(records, [](const RequestRecord& record) { return !record.completed(); });
  slowest.resize(std::min(records.size(), kSlowestListed));
  std::partial_sort_copy(records.begin(), records.end(), slowest.begin(), slowest.end(),
                         [](auto& a, auto& b) { return a.e2el_ns() > b.e2el_ns(); });
}

double Diagnosis::waiting_share() const {
  return ratio(all.totals.held_s + all.totals.queued_s,
               all.e2el.mean_ms / 1000 * all.totals.completed());
}

std::vector<std::string> query_names() {
  std::vector<std::string> names;
  for (const Query& query : kQueries) names.emplace_back(query.name);
  return names;
}

std::string answer_query(const Diagnosis& diagnosis, std::string_view name) {
  for (const Query& query : kQueries) {
    if (query.name == name) return query.answer(diagnosis);
  }
  throw Error("unknown query " + quote(name), suggest(name, query_names()));
}

}  // namespace tokenyard::design
