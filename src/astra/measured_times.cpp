#include "astra/measured_times.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "io/table.h"

namespace tokenyard::astra {
namespace {

constexpr std::array<const char*, 4> kParts = {"forward", "input_gradient", "weight_gradient",
                                               "update"};
constexpr std::array<std::pair<const char*, double>, 5> kUnits = {
    {{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}}};
constexpr double kLongestMeasuredSeconds = 3600;
constexpr int kMostPatterns = 1000;

struct TimeColumn {
  Table::Column column;
  size_t part;
  double unit_s;
};

std::vector<std::string> column_names() {
  std::vector<std::string> names = {"layer", "name"};
  for (const char* part : kParts) {
    for (const auto& unit : kUnits) names.push_back(fmt::format("{}_{}", part, unit.first));
  }
  return names;
}

std::vector<TimeColumn> time_columns(const Table& table) {
  std::vector<TimeColumn> columns;
  for (size_t part = 0; part < kParts.size(); ++part) {
    for (const auto& [unit, unit_s] : kUnits) {
      const auto column = table.find(fmt::format("{}_{}", kParts[part], unit));
      if (!column) continue;
      if (!columns.empty() && columns.back().part == part) {
        throw Error(fmt::format("{} has two columns of {} times", table.name(), kParts[part]),
                    "keep one");
      }
      columns.push_back({*column, part, unit_s});
    }
  }
  if (columns.empty()) {
    throw Error(table.name() + " has no column of times",
                "name them forward_us, input_gradient_us, weight_gradient_us and update_us; the "
                "unit may also be ns, ms or s");
  }
  return columns;
}

// Finds layers by the names that `export` writes, or by those that the model's file has.
class LayerFinder {
 public:
  explicit LayerFinder(const std::vector<Layer>& layers) {
    for (const Layer& layer : layers) {
      positions_[layer.name] = names_.size();
      names_.push_back(layer.name);
    }
  }

  std::vector<size_t> find(const Table& table, Table::Column column) {
    const std::string_view name = table.text(column);
    std::vector<size_t> found;
    if (name.find_first_of("*?") == std::string_view::npos) {
      const auto entry = positions_.find(plain_name(name));
      if (entry != positions_.end()) found.push_back(entry->second);
    } else if (++patterns_ > kMostPatterns) {
      throw table.cell_error(column, "is past the limit of 1,000 patterns", "name the layers");
    } else {
      const std::string pattern(name.substr(name.starts_with('/') ? 1 : 0));
      for (size_t index = 0; index < names_.size(); ++index) {
        if (fnmatch(pattern.c_str(), names_[index].c_str(), 0) == 0) found.push_back(index);
      }
    }
    if (!found.empty()) return found;
    const auto near = closest(name, names_);
    throw table.cell_error(
        column, "is no layer of the model",
        near ? "did you mean " + quote(*near) + "?" : "`export --json` lists their names");
  }

 private:
  std::vector<std::string> names_;
  std::unordered_map<std::string, size_t> positions_;
  int patterns_ = 0;
};

}  // namespace

MeasuredTimes::MeasuredTimes(const std::string& path, const std::vector<Layer>& layers,
                             std::vector<std::string>& notes)
    : seconds_(layers.size()) {
  Table table(path, column_names());
  const Table::Column name =
      table.require(table.find("name") && !table.find("layer") ? "name" : "layer");
  LayerFinder finder(layers);
  std::vector<TimeColumn> columns;
  while (table.next()) {
    // Keys of JSON lines may first appear in any row.
    if (columns.empty() || table.is_json()) columns = time_columns(table);
    const std::vector<size_t> found = finder.find(table, name);
    for (const auto& [column, part, unit_s] : columns) {
      if (table.text(column).empty()) continue;
      const double seconds = table.number(column) * unit_s;
      if (seconds < 0 || seconds > kLongestMeasuredSeconds)
        throw table.cell_error(column, "is not between 0 and an hour", "check the column's unit");
      for (const size_t index : found) seconds_[index][part] = seconds;
    }
  }
  if (columns.empty()) throw Error(table.name() + " has no rows", "give a row for each layer");

  std::ranges::copy(table.notes(), std::back_inserter(notes));
  for (Table::Column column = 0; column < table.names().size() && !table.is_json(); ++column) {
    if (column != name && std::ranges::count(columns, column, &TimeColumn::column) == 0)
      notes.push_back(table.name() + ": " + table.describe(column) + " is not used");
  }
  for (size_t part = 0; part < kParts.size(); ++part) {
    const auto missing = std::ranges::count_if(seconds_, [&](auto& row) { return !row[part]; });
    if (missing == 0) continue;
    notes.push_back(fmt::format("{} has no {} time for {} of {} layers; the cost model's are used",
                                table.name(), kParts[part], missing, layers.size()));
  }
}

void MeasuredTimes::set_passes(std::vector<Layer>& layers) const {
  for (size_t index = 0; index < seconds_.size(); ++index) {
    Layer& layer = layers[index];
    size_t part = 0;
    for (Pass* pass : {&layer.forward, &layer.input_gradient, &layer.weight_gradient})
      pass->work.seconds = seconds_[index][part++].value_or(pass->work.seconds);
  }
}

void MeasuredTimes::set_updates(std::vector<Layer>& layers) const {
  for (size_t index = 0; index < seconds_.size(); ++index)
    layers[index].update.seconds = seconds_[index].back().value_or(layers[index].update.seconds);
}

}  // namespace tokenyard::astra
