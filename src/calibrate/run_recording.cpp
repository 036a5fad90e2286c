// The trace that a gateway recorded, as one run.

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/text.h"
#include "calibrate/run_files.h"
#include "io/table.h"
#include "policy/policy.h"
#include "workload/recording.h"

namespace tokenyard {
namespace {

// How often each value of a column came.
class Tally {
 public:
  Tally(const Table& table, const char* name) : column_(table.require(name)) {}

  void add(const Table& table) { ++counts_[std::string(table.text(column_))]; }
  bool varies() const { return counts_.size() > 1; }
  const std::string& commonest() const {
    return std::ranges::max_element(counts_, {}, [](auto& entry) { return entry.second; })->first;
  }

 private:
  Table::Column column_;
  std::map<std::string, int64_t> counts_;
};

Nanos recorded_duration(Table& table, Table::Column column) {
  const double millis = table.number(column);
  if (millis >= 0 && millis < to_millis(kLongestTime)) return from_millis(millis);
  throw table.cell_error(column, "is out of range", "it is a time in milliseconds");
}

bool is_built_in(const std::string& label) {
  const std::string_view name = split(label, ':').front();
  return std::ranges::any_of(built_in_policies(),
                             [&](auto& policy) { return name == policy.info->name; });
}

}  // namespace

bool is_recording(const std::string& path) {
  std::error_code ignored;
  // A pipe cannot be read twice.
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  try {
    return Table(path, {kRecordingKey}).find(kRecordingKey).has_value();
  } catch (const Error&) {
    return false;  // Another reader may take it, or will say what is wrong.
  }
}

void read_recording(const std::string& path, RunFiles& into) {
  RunRecord run{printable(path), {}, std::make_shared<const Trace>(read_trace(path))};
  if (run.trace->requests.empty()) return;
  Table table(path,
              {"model", "replicas", "policy", "outcome", "output_tokens", "ttft_ms", "e2el_ms"});
  Tally model(table, "model");
  Tally replicas(table, "replicas");
  Tally policy(table, "policy");
  const auto outcome = table.require("outcome");
  const auto output = table.require("output_tokens");
  const auto first = table.require("ttft_ms");
  const auto last = table.require("e2el_ms");
  Distribution ttft;
  Distribution tpot;
  Distribution e2el;
  int64_t unstreamed = 0;
  while (table.next()) {
    for (Tally* tally : {&model, &replicas, &policy}) tally->add(table);
    if (table.text(outcome) != "completed") continue;
    const Nanos e2el_ns = recorded_duration(table, last);
    e2el.add(e2el_ns);
    unstreamed += table.text(first).empty();
    if (table.text(first).empty()) continue;
    const Nanos ttft_ns = std::min(recorded_duration(table, first), e2el_ns);
    const int64_t tokens = table.integer(output, 0, kMaxRequestTokens);
    ttft.add(ttft_ns);
    if (tokens > 1) tpot.add((e2el_ns - ttft_ns) / (tokens - 1));
  }
  if (model.varies()) {
    throw Error(run.source + " has the requests of several models",
                R"(take one model's lines: grep -F '"model":"NAME"')");
  }
  const auto mean_ms = [](const Distribution& times) {
    return times.mean() > 0 ? std::optional(to_millis(times.mean())) : std::nullopt;
  };
  run.measured = {mean_ms(ttft), mean_ms(tpot), mean_ms(e2el)};
  if (!run.measured.e2el_ms)
    throw Error(run.source + " has no completed request", "record for longer");

  const auto set = [&](const char* flag, const std::string& value) {
    if (!value.empty()) run.settings.set(flag, {{value}, fmt::format("{}: {}", run.source, flag)});
  };
  const auto note = [&](const std::string& text) {
    into.notes.push_back(run.source + ": " + text);
  };
  set("model", model.commonest());
  if (replicas.commonest() != "0") set("replicas", replicas.commonest());
  if (is_built_in(policy.commonest())) {
    set("policy", policy.commonest());
  } else {
    note(fmt::format("it was routed by the module {}; give its file as --policy",
                     quote(policy.commonest())));
  }
  if (replicas.varies() || policy.varies())
    note("the policy or the number of replicas changed on the way; the commonest is taken");
  if (unstreamed > 0)
    note(fmt::format("TTFT and TPOT leave out the requests that were not streamed, {} in all",
                     unstreamed));
  into.add(std::move(run));
}

}  // namespace tokenyard
