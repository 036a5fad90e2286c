#include "workload/trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "io/table.h"
#include "workload/block_hashes.h"
#include "workload/columns.h"
#include "workload/recording.h"
#include "workload/request_class.h"
#include "workload/time_column.h"

namespace tokenyard {
namespace {

// Growing by doubling would touch twice the memory, while room that is never used costs nothing.
size_t generous_row_count(const std::string& path) {
  constexpr uintmax_t kBytesInShortRow = 16;
  constexpr uintmax_t kMostRows = 1 << 18;
  std::error_code unknown;
  const uintmax_t bytes = std::filesystem::file_size(path, unknown);
  return unknown ? 0 : std::min(bytes / kBytesInShortRow, kMostRows);
}

class TraceReader {
 public:
  TraceReader(const std::string& path, std::string_view columns)
      : columns_(columns),
        table_(path, columns_.wanted_names()),
        version_(table_.find(kRecordingKey)),
        model_(version_ ? table_.find("model") : std::nullopt) {
    trace_.requests.reserve(generous_row_count(path));
  }

  Trace read() && {
    bind_new_columns();
    trace_.has_times = columns_[Field::kTime].has_value();
    while (table_.next()) read_row();
    if (!trace_.requests.empty()) columns_.check_all_found(table_);
    attach_segments();
    if (trace_.has_times) order_by_time();
    add_notes();
    return std::move(trace_);
  }

 private:
  void bind_new_columns() {
    if (std::exchange(bound_columns_, table_.names().size()) == table_.names().size()) return;
    columns_.bind(table_);
    if (trace_.requests.empty()) return;
    if (columns_[Field::kTime] && !trace_.has_times) {
      throw Error(table_.place() + ": this row has a time, but those before it have none",
                  "give every row a time, or ignore them with --columns time=none");
    }
    // The rows before the first class keep index 0.
    if (columns_[Field::kClass] && trace_.class_names.empty()) class_index("");
  }

  void read_row() {
    if (table_.names().empty()) {
      throw Error(table_.place() + ": the first object has no values", "remove that line");
    }
    bind_new_columns();
    if (trace_.requests.size() == kMaxTraceRequests || trace_.segments.size() > kMaxTraceSegments) {
      throw Error(fmt::format("{}: a trace holds at most {} requests and {} hashes", table_.place(),
                              kMaxTraceRequests, kMaxTraceSegments),
                  "use a part of it, for example through head");
    }
    if (trace_.has_times && !times_) times_.emplace(table_, columns_, trace_.notes);
    if (version_) check_recorded_row();
    Request& request = trace_.requests.emplace_back();
    if (times_) request.arrival_ns = times_->read();
    request.input_tokens = tokens(Field::kInput);
    request.output_tokens = tokens(Field::kOutput);
    request.tenant = identity(Field::kTenant);
    request.adapter = identity(Field::kAdapter);
    request.session = identity(Field::kSession);
    if (const auto column = columns_[Field::kClass]) {
      request.class_index = class_index(table_.text(*column));
    }
    if (const auto column = columns_[Field::kHashes]) {
      const int32_t usual = version_ ? kRecordedBlockTokens : kMooncakeBlockTokens;
      read_block_hashes(table_, *column, columns_.block_tokens().value_or(usual),
                        request.input_tokens, trace_.segments);
      segment_ends_.resize(trace_.requests.size());
      segment_ends_.back() = trace_.segments.size();
    }
  }

  void check_recorded_row() {
    if (table_.integer(*version_, 1, INT32_MAX) > kRecordingVersion)
      throw table_.cell_error(*version_, "is newer than this release reads", "upgrade Tokenyard");
    if (!model_) return;
    if (trace_.requests.empty()) first_model_ = table_.text(*model_);
    has_several_models_ |= table_.text(*model_) != first_model_;
  }

  int32_t tokens(Field field) {
    return static_cast<int32_t>(table_.integer(*columns_[field], 0, kMaxRequestTokens));
  }

  uint64_t identity(Field field) const {
    const auto column = columns_[field];
    return column && !table_.text(*column).empty() ? hash_text(table_.text(*column)) : 0;
  }

  int32_t class_index(std::string_view name) {
    has_unnamed_class_ |= name.empty();
    if (name.empty()) name = kDefaultClassName;
    std::vector<std::string>& names = trace_.class_names;
    for (int32_t i = 0; i < std::ssize(names); ++i) {
      if (same_class_name(names[i], name)) return i;
    }
    if (names.size() == kMaxClasses) {
      throw table_.cell_error(*columns_[Field::kClass],
                              fmt::format("is one class more than the limit of {}", kMaxClasses),
                              "merge some classes, or ignore them with --columns class=none");
    }
    try {
      check_class_name(name);
    } catch (const Error& error) {
      throw error.at(table_.place());
    }
    names.emplace_back(name);
    return static_cast<int32_t>(names.size() - 1);
  }

  // Only now, when the segments have stopped moving.
  void attach_segments() {
    size_t start = 0;
    for (size_t i = 0; i < segment_ends_.size(); ++i) {
      trace_.requests[i].prefix =
          std::span(trace_.segments).subspan(start, segment_ends_[i] - start);
      start = segment_ends_[i];
    }
  }

  void order_by_time() {
    std::vector<Request>& requests = trace_.requests;
    const auto earlier = [](const Request& a, const Request& b) {
      return a.arrival_ns < b.arrival_ns;
    };
    if (!std::is_sorted(requests.begin(), requests.end(), earlier)) {
      std::stable_sort(requests.begin(), requests.end(), earlier);
      note("the rows were out of order; sorted them by time");
    }
    const Nanos first = requests.empty() ? 0 : requests.front().arrival_ns;
    for (Request& request : requests) request.arrival_ns -= first;
  }

  void add_notes() {
    if (trace_.requests.empty()) {
      note("there are no requests in it");
    } else if (!trace_.has_times && !columns_.is_turned_off(Field::kTime)) {
      note("found no arrival times; if a column has them, name it with --columns time=COLUMN");
    }
    if (has_unnamed_class_) note(fmt::format("rows with no class are in '{}'", kDefaultClassName));
    if (has_several_models_) note("it has the requests of several models, and all are taken");
    const std::vector<std::string> earlier = table_.notes();
    trace_.notes.insert(trace_.notes.begin(), earlier.begin(), earlier.end());
  }

  void note(const std::string& text) { trace_.notes.push_back(table_.name() + ": " + text); }

  ColumnMap columns_;
  Table table_;
  std::optional<Table::Column> version_;  // Both only in a trace that a gateway recorded.
  std::optional<Table::Column> model_;
  std::string first_model_;
  bool has_several_models_ = false;
  Trace trace_;
  std::optional<TimeColumn> times_;
  std::vector<size_t> segment_ends_;  // For each request, once there is a column of hashes.
  size_t bound_columns_ = 0;
  bool has_unnamed_class_ = false;
};

}  // namespace

Trace read_trace(const std::string& path, std::string_view columns) {
  return TraceReader(path, columns).read();
}

std::shared_ptr<const Trace> part_of(const std::shared_ptr<const Trace>& whole,
                                     const std::vector<size_t>& places) {
  if (places.size() == whole->requests.size()) return whole;
  const auto both =
      std::make_shared<std::pair<Trace, std::shared_ptr<const Trace>>>(Trace(), whole);
  Trace& part = both->first;
  part.class_names = whole->class_names;
  part.has_times = whole->has_times;
  for (const size_t place : places)
    part.requests.emplace_back(whole->requests[place]).arrival_ns -=
        whole->requests[places[0]].arrival_ns;
  return {both, &part};
}

}  // namespace tokenyard
