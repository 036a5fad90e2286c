#include <algorithm>

#include "base/text.h"
#include "calibrate/run_files.h"
#include "io/table.h"

namespace tokenyard {
namespace {

constexpr double kLongestMs = 1e10;

class RunTable {
 public:
  RunTable(const std::string& path, std::span<const RunSetting> settings)
      : table_(path, wanted(settings)), used_(table_.names().size()) {
    for (const RunSetting& setting : settings) {
      if (const auto column = find(spellings(setting))) columns_.emplace_back(&setting, *column);
    }
    ttft_ = find({"ttft_ms", "mean_ttft_ms"});
    tpot_ = find({"tpot_ms", "mean_tpot_ms"});
    e2el_ = find({"e2el_ms", "mean_e2el_ms"});
    harness_ = find({"harness"});
    if (columns_.empty() && !table_.names().empty()) {
      throw Error(
          table_.name() + " has no column that describes a run",
          "name them as the flags: model, gpu, tp, input_len, output_len, concurrency; it has " +
              join(table_.some_names(), ", "));
    }
  }

  void read(RunFiles& into) {
    while (table_.next()) {
      RunRecord run{table_.place()};
      for (const auto& [setting, column] : columns_) {
        if (missing(column)) continue;
        run.settings.set(setting->names[0],
                         {{value(*setting, column)}, run.source + ": " + table_.describe(column)});
      }
      if (harness_) run.harness = fold_name(table_.text(*harness_));
      run.measured = {millis(ttft_), millis(tpot_), millis(e2el_)};
      into.add(std::move(run));
    }
    for (const std::string& note : table_.notes()) into.notes.push_back(note);
    for (Table::Column column = 0; column < used_.size(); ++column) {
      if (used_[column] || table_.names()[column].empty()) continue;
      into.notes.push_back(table_.name() + ": " + table_.describe(column) +
                           " is not a flag or a mean latency, and is ignored");
    }
  }

 private:
  static std::vector<std::string> spellings(const RunSetting& setting) {
    std::vector<std::string> names = setting.names;
    names.push_back("decode-" + names[0]);
    if (names[0] == "max-concurrency") names.emplace_back("concurrency");
    return names;
  }

  static std::vector<std::string> wanted(std::span<const RunSetting> settings) {
    std::vector<std::string> names = {"ttft_ms",      "tpot_ms",      "e2el_ms", "mean_ttft_ms",
                                      "mean_tpot_ms", "mean_e2el_ms", "harness"};
    for (const RunSetting& setting : settings)
      std::ranges::copy(spellings(setting), std::back_inserter(names));
    return names;
  }

  std::optional<Table::Column> find(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      const auto column = table_.find(name);
      if (!column) continue;
      if (*column < used_.size()) used_[*column] = true;
      return column;
    }
    return std::nullopt;
  }

  bool missing(Table::Column column) const {
    const std::string text = lower(table_.text(column));
    return text.empty() || text == "nan" || text == "na" || text == "n/a" || text == "null" ||
           text == "-";
  }

  // Numbers lose a spreadsheet's separators. What is more than a number, such as a range, stays.
  std::string value(const RunSetting& setting, Table::Column column) {
    const std::string_view text = table_.text(column);
    const bool more =
        text.find("..") != std::string::npos || text.find_first_of("(*i") != std::string::npos;
    if (setting.kind == RunSetting::Kind::kText || more) return std::string(text);
    if (setting.kind == RunSetting::Kind::kNumber) return std::string(table_.plain_number(column));
    return std::to_string(table_.integer(column, 0, INT64_MAX));
  }

  std::optional<double> millis(std::optional<Table::Column> column) {
    if (!column || missing(*column)) return std::nullopt;
    const double number = table_.number(*column);
    if (number > 0 && number < kLongestMs) return number;
    throw table_.cell_error(*column, "is not a latency",
                            "give milliseconds above 0, or leave the cell empty");
  }

  Table table_;
  std::vector<bool> used_;
  std::vector<std::pair<const RunSetting*, Table::Column>> columns_;
  std::optional<Table::Column> ttft_;
  std::optional<Table::Column> tpot_;
  std::optional<Table::Column> e2el_;
  std::optional<Table::Column> harness_;
};

}  // namespace

void read_run_table(const std::string& path, std::span<const RunSetting> settings, RunFiles& into) {
  RunTable(path, settings).read(into);
}

}  // namespace tokenyard
