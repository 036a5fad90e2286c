#include "io/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/text.h"

namespace tokenyard {
namespace {

constexpr size_t kMostNamesInHint = 40;
constexpr size_t kLongestNameInHint = 120;

struct NoRows : Rows {
  bool next() override { return false; }
};

// The usual case, which is worth a short cut.
std::optional<int64_t> parse_digits(std::string_view text) {
  if (text.empty() || text.size() > std::numeric_limits<int64_t>::digits10) return std::nullopt;
  int64_t value = 0;
  for (const char c : text) {
    if (c < '0' || c > '9') return std::nullopt;
    value = value * 10 + (c - '0');
  }
  return value;
}

// An array counts too, so that it is refused as JSON, with the way to convert it.
bool starts_json(std::string_view line) {
  if (!line.starts_with('[')) return line.starts_with('{');
  const std::string_view rest = trim(line.substr(1));
  return rest.empty() || rest.starts_with('{') || rest == "]";
}

std::unique_ptr<Rows> open_rows(LineReader& lines, const std::vector<std::string>& wanted) {
  FoldedNames folded;
  for (const std::string& name : wanted) folded.insert(fold_name(name));
  folded.erase("");

  const std::vector<std::string_view> preview = lines.preview();
  if (preview.empty()) return std::make_unique<NoRows>();
  const auto first = std::find_if(preview.begin(), preview.end(), [](std::string_view line) {
    return !trim(line).empty() && !is_remark(trim(line));
  });
  if (first != preview.end() && starts_json(trim(*first))) return json_rows(lines, folded);
  return csv_rows(lines, folded);
}

}  // namespace

Table::Table(LineReader lines, const std::vector<std::string>& wanted)
    : lines_(std::move(lines)), rows_(open_rows(lines_, wanted)) {}

std::optional<Table::Column> Table::find(std::string_view name) const {
  const std::string folded = fold_name(name);
  std::vector<Column> exact;
  std::vector<Column> alike;
  for (Column column = 0; column < names().size(); ++column) {
    if (names()[column] == name) exact.push_back(column);
    if (!folded.empty() && fold_name(names()[column]) == folded) alike.push_back(column);
  }
  const std::vector<Column>& found = exact.empty() ? alike : exact;
  if (found.empty()) return std::nullopt;
  if (found.size() == 1) return found[0];
  throw Error(fmt::format("{}: columns {} and {} are both named {}", place(), found[0] + 1,
                          found[1] + 1, quote(name)),
              "rename or remove one of them");
}

Table::Column Table::require(std::string_view name) const {
  if (const auto column = find(name)) return *column;
  const std::string problem = fmt::format("{}: there is no column {}", this->name(), quote(name));
  const std::vector<std::string> choices = some_names();
  if (choices.empty()) throw Error(problem, "the file needs a header that names its columns");
  throw Error(problem, suggest(name, choices));
}

std::vector<std::string> Table::some_names() const {
  std::vector<std::string> some;
  for (const std::string& name : names()) {
    if (some.size() == kMostNamesInHint) {
      some.emplace_back("...");
      break;
    }
    if (!name.empty()) some.push_back(name.size() <= kLongestNameInHint ? name : quote(name));
  }
  return some;
}

double Table::number(Column column) {
  if (const auto value = parse_number(plain(column, false))) return *value;
  throw cell_error(column, "is not a number", "correct or remove the row");
}

int64_t Table::integer(Column column, int64_t low, int64_t high) {
  std::optional<int64_t> value = parse_digits(text(column));
  if (!value) value = parse_integer(plain(column, true));
  if (value && *value >= low && *value <= high) return *value;
  throw cell_error(column, fmt::format("is not a whole number from {} to {}", low, high),
                   "correct or remove the row");
}

std::string_view Table::plain(Column column, bool whole) {
  if (column >= styles_.size()) styles_.resize(column + 1, NumberStyle(rows_->separator));
  if (const auto number = styles_[column].plain(text(column), whole)) return *number;
  throw cell_error(column, "leaves it unclear which mark is decimal and which groups thousands",
                   "save the numbers with a decimal point and no thousands separators");
}

Error Table::cell_error(Column column, std::string_view problem, std::string hint) const {
  const std::string what =
      text(column).empty() ? " has no value" : fmt::format(": {} {}", quote(text(column)), problem);
  return {fmt::format("{}: {}{}", place(), describe(column), what), std::move(hint)};
}

std::string Table::describe(Column column) const {
  const std::string& name = names()[column];
  return "column " + (name.empty() ? std::to_string(column + 1) : quote(name));
}

std::vector<std::string> Table::notes() const {
  std::vector<std::string> all = rows_->notes;
  for (Column column = 0; column < styles_.size(); ++column) {
    if (!styles_[column].guessed()) continue;
    all.push_back(
        fmt::format("{}: in {}, took the mark before three digits as decimal, not as a "
                    "thousands separator",
                    name(), describe(column)));
  }
  return all;
}

}  // namespace tokenyard
