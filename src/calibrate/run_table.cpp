#include <algorithm>

#include "base/text.h"
#include "calibrate/run_files.h"
#include "io/table.h"

namespace tokenyard {
namespace {

constexpr double kShortestMs = 1e-6;
constexpr double kLongestMs = 1e10;

constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
    {"max-concurrency", "concurrency"},
    {"input-len", "isl"},
    {"output-len", "osl"},
    // Splitwise's.
    {"max-concurrency", "batch_size"},
    {"gpu", "hardware"},
    {"tp", "tensor_parallel"},
    {"input-len", "prompt_size"},
    {"output-len", "token_size"}};

class RunTable {
 public:
  RunTable(const std::string& path, std::span<const RunSetting> settings)
      : table_(path, wanted(settings)), used_(table_.names().size()) {
    for (const RunSetting& setting : settings) {
      if (const auto column = find(spellings(setting))) columns_.emplace_back(&setting, *column);
    }
    ttft_ = find({"ttft_ms", "mean_ttft_ms", "prompt_time"});
    tpot_ = find({"tpot_ms", "mean_tpot_ms", "token_time"});
    e2el_ = find({"e2el_ms", "mean_e2el_ms", "e2e_time"});
    harness_ = find({"harness"});
    splitwise_ = table_.find("prompt_time") && table_.find("batch_size");
    if (columns_.empty() && !table_.names().empty()) {
      throw Error(
          table_.name() + " has no column that describes a run",
          "name them as the flags: model, gpu, tp, input_len, output_len, concurrency; it has " +
              printable(join(table_.some_names(), ", ")));
    }
  }

  void read(RunFiles& into) {
    int skipped = 0;
    while (table_.next()) {
      RunRecord run{table_.place()};
      for (const auto& [setting, column] : columns_) {
        if (missing(column)) continue;
        run.settings.set(setting->names[0],
                         {{value(*setting, column)}, run.source + ": " + table_.describe(column)});
      }
      if (harness_) run.harness = fold_name(table_.text(*harness_));
      if (splitwise_) run.harness = "splitwise";
      run.measured = {millis(ttft_), millis(tpot_), millis(e2el_)};
      // Splitwise derived its rows for a capped power from the others.
      const bool synthetic = splitwise_ && run.settings.text("gpu").value_or("").ends_with("-pcap");
      skipped += synthetic;
      if (!synthetic) into.add(std::move(run));
    }
    if (skipped > 0)
      into.notes.push_back(table_.name() + ": " + std::to_string(skipped) +
                           " pcap rows are synthetic, and are skipped");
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
    for (const auto& [flag, column] : kOtherNames) {
      if (names[0] == flag) names.emplace_back(column);
    }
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
    if (number >= kShortestMs && number < kLongestMs) return number;
    throw table_.cell_error(*column, "is not a latency",
                            "give milliseconds from 1e-6 to 1e10, or leave the cell empty");
  }

  Table table_;
  std::vector<bool> used_;
  bool splitwise_ = false;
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
