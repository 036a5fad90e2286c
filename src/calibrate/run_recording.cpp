// The trace that a gateway recorded, as a run for each policy that it routed by.

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/text.h"
#include "calibrate/episodes.h"
#include "calibrate/run_files.h"
#include "io/format.h"
#include "io/table.h"
#include "policy/policy.h"
#include "workload/recording.h"

namespace tokenyard {
namespace {

// Numbers the values of a column as they first come.
class Labels {
 public:
  int add(std::string_view text) {
    const auto [entry, is_new] = numbers_.try_emplace(std::string(text), names_.size());
    if (is_new) names_.emplace_back(text);
    return entry->second;
  }
  const std::vector<std::string>& names() const { return names_; }

 private:
  std::map<std::string, int> numbers_;
  std::vector<std::string> names_;
};

Nanos recorded_duration(Table& table, Table::Column column) {
  const double millis = table.number(column);
  if (millis >= 0 && millis < to_millis(kLongestTime)) return from_millis(millis);
  throw table.cell_error(column, "is out of range", "it is a time in milliseconds");
}

class RecordingReader {
 public:
  RecordingReader(const std::string& path, RunFiles& into)
      : path_(path), into_(into), trace_(std::make_shared<const Trace>(read_trace(path))) {}

  void read(RecordingParts parts) {
    if (trace_->requests.empty()) return;
    read_rows();
    if (models_.names().size() > 1) {
      throw Error(printable(path_) + " has the requests of several models",
                  R"(take one model's lines: grep -F '"model":"NAME"')");
    }
    std::vector<std::vector<size_t>> by_policy(policies_.names().size());
    const auto shared = std::ranges::count_if(rows_, &Row::beside_canary);
    const bool has_others = shared < std::ssize(rows_);
    for (size_t i = 0; i < rows_.size(); ++i) {
      if (!has_others || !rows_[i].beside_canary)
        by_policy[has_others ? rows_[i].policy : 0].push_back(i);
    }
    if (shared > 0) {
      note(has_others
               ? fmt::format("left out {} from while a canary ran", count_of(shared, "request"))
               : "a canary ran throughout, and all is taken to be the first policy's");
    }
    const size_t before = into_.runs.size();
    for (size_t policy = 0; policy < by_policy.size(); ++policy) {
      if (by_policy[policy].empty()) continue;
      const Settings settings = settings_of(policy, by_policy[policy]);
      const std::string source =
          printable(path_ + (by_policy.size() > 1 ? " under " + policies_.names()[policy] : ""));
      for (const Episodes& part : split(by_policy[policy], parts))
        add_run(part.name.empty() ? source : source + ", " + part.name, settings, part.requests);
    }
    if (into_.runs.size() == before)
      throw Error(printable(path_) + " has no completed request", "record for longer");
    if (unstreamed_ > 0) {
      note(fmt::format("TTFT and TPOT leave out the requests that were not streamed, {} in all",
                       unstreamed_));
    }
  }

 private:
  struct Row {
    double time_us = 0;
    int policy = 0;
    int replicas = 0;
    bool beside_canary = false;
    bool completed = false;
    Nanos ttft_ns = -1;  // If it was streamed.
    Nanos e2el_ns = 0;
  };

  // In the trace's order.
  void read_rows() {
    Table table(path_, {"timestamp_us", "model", "replicas", "policy", "canary", "outcome",
                        "ttft_ms", "e2el_ms"});
    const auto time = table.require("timestamp_us");
    const auto model = table.require("model");
    const auto replicas = table.require("replicas");
    const auto policy = table.require("policy");
    const auto outcome = table.require("outcome");
    const auto first = table.require("ttft_ms");
    const auto last = table.require("e2el_ms");
    const auto canary = table.find("canary");
    while (table.next()) {
      models_.add(table.text(model));
      Row& row = rows_.emplace_back(Row{table.number(time), policies_.add(table.text(policy)),
                                        static_cast<int>(table.integer(replicas, 0, INT32_MAX)),
                                        canary && !table.text(*canary).empty(),
                                        table.text(outcome) == "completed"});
      row.e2el_ns = recorded_duration(table, last);
      if (!table.text(first).empty())
        row.ttft_ns = std::min(recorded_duration(table, first), row.e2el_ns);
    }
    // A gateway may still be adding to it.
    if (rows_.size() < trace_->requests.size())
      throw Error(printable(path_) + " changed while it was read", "try again, or with a copy");
    rows_.resize(trace_->requests.size());
    std::ranges::stable_sort(rows_, {}, &Row::time_us);
  }

  std::vector<Episodes> split(const std::vector<size_t>& indices, RecordingParts parts) const {
    if (parts == RecordingParts::kByPolicy) return {{"", indices}};
    std::vector<Nanos> durations_ns;
    durations_ns.reserve(indices.size());
    for (const size_t i : indices) durations_ns.push_back(rows_[i].e2el_ns);
    return sort_into_episodes(*trace_, indices, durations_ns);
  }

  Settings settings_of(size_t policy, const std::vector<size_t>& indices) const {
    Settings settings;
    const auto set = [&](const char* flag, const std::string& value) {
      if (!value.empty())
        settings.set(flag, {{value}, fmt::format("{}: {}", printable(path_), flag)});
    };
    std::map<int, int64_t> counts;
    for (const size_t i : indices) ++counts[rows_[i].replicas];
    const int replicas =
        std::ranges::max_element(counts, {}, [](auto& entry) { return entry.second; })->first;
    if (counts.size() > 1)
      note("the number of replicas changed on the way; the commonest is taken");
    set("model", models_.names().front());
    if (replicas > 0) set("replicas", std::to_string(replicas));
    set("policy", policy_behind(policies_.names()[policy]));
    return settings;
  }

  // A label is NAME or NAME@DIGEST, and then any constants.
  std::string policy_behind(const std::string& label) const {
    const size_t constants = std::min(label.find(':'), label.size());
    const std::string name = label.substr(0, constants);
    const auto is_named = [&](const Policy& policy) { return name == policy.info->name; };
    if (std::ranges::any_of(built_in_policies(), is_named)) return label;
    const std::string digest = name.substr(name.rfind('@') + 1);
    const std::filesystem::path module = recorded_module(path_, digest);
    std::error_code ignored;
    if (fold_name(digest) == digest && exists(module, ignored))
      return module.string() + label.substr(constants);
    note(fmt::format("it was routed by the module {}; give its file as --policy", quote(label)));
    return "";
  }

  void add_run(const std::string& source, const Settings& settings,
               const std::vector<size_t>& indices) {
    Distribution ttft;
    Distribution tpot;
    Distribution e2el;
    for (const size_t i : indices) {
      const Row& row = rows_[i];
      if (!row.completed) continue;
      e2el.add(row.e2el_ns);
      unstreamed_ += row.ttft_ns < 0;
      if (row.ttft_ns < 0) continue;
      ttft.add(row.ttft_ns);
      if (const int64_t tokens = trace_->requests[i].output_tokens; tokens > 1)
        tpot.add((row.e2el_ns - row.ttft_ns) / (tokens - 1));
    }
    const auto mean_ms = [](const Distribution& times) {
      return times.mean() > 0 ? std::optional(to_millis(times.mean())) : std::nullopt;
    };
    if (!mean_ms(e2el)) return;
    into_.add({.source = source,
               .settings = settings,
               .trace = part_of(trace_, indices),
               .measured = {mean_ms(ttft), mean_ms(tpot), mean_ms(e2el)},
               .is_recording = true});
  }

  void note(const std::string& text) const {
    into_.notes.push_back(printable(path_) + ": " + text);
  }

  const std::string& path_;
  RunFiles& into_;
  std::shared_ptr<const Trace> trace_;
  std::vector<Row> rows_;  // One for each of its requests.
  Labels models_;
  Labels policies_;
  int64_t unstreamed_ = 0;
};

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

void read_recording(const std::string& path, RecordingParts parts, RunFiles& into) {
  RecordingReader(path, into).read(parts);
}

}  // namespace tokenyard
