#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "io/csv.h"
#include "io/csv_layout.h"
#include "io/rows.h"

namespace tokenyard {
namespace {

using Cells = std::span<const std::string_view>;

bool all_empty(Cells cells) {
  return std::all_of(cells.begin(), cells.end(), [](auto cell) { return cell.empty(); });
}

bool labels_totals(std::string_view cell) {
  constexpr std::string_view kInitials = "TtGg";  // Spares nearly every row the folding.
  if (cell.empty() || kInitials.find(cell[0]) == std::string_view::npos) return false;
  const std::string label = fold_name(cell);
  return label == "total" || label == "totals" || label == "grandtotal";
}

class CsvRows : public Rows {
 public:
  CsvRows(LineReader& lines, const CsvLayout& layout) : lines_(lines), splitter_(layout.separator) {
    separator = layout.separator;
    skip_titles(layout.first_line);
    TY_CHECK(read_record());
    if (cells.size() > kMaxColumns) {
      fail(fmt::format("there are more than {} columns", kMaxColumns), "give one record a line");
    }
    // Separators at the end of every line do not make columns.
    while (cells.size() > 1 && cells.back().empty() && layout.has_header) cells.pop_back();
    names.resize(cells.size());
    if (layout.has_header) names.assign(cells.begin(), cells.end());
    row_waiting_ = !layout.has_header;
  }

  bool next() override {
    if (std::exchange(row_waiting_, false)) return true;
    while (read_record()) {
      if (!holds_data()) continue;
      totals_line_ = labels_totals(cells[0]) ? line : 0;
      return true;
    }
    if (totals_line_ != 0) {
      line = totals_line_;
      fail("the last row is labelled as a total", "remove that row");
    }
    return false;
  }

 private:
  void skip_titles(size_t count) {
    std::string first;
    for (size_t i = 0; i < count; ++i) {
      const std::string_view text = *lines_.next();
      if (first.empty() && !trim(text).empty() && !declares_separator(text)) first = quote(text);
    }
    if (first.empty()) return;
    notes.push_back(fmt::format("{}: the table starts here; skipped the text above it, from {}",
                                lines_.place(lines_.line_number() + 1), first));
  }

  bool read_record() {
    size_t bytes = 0;
    line = lines_.line_number() + 1;
    while (const auto text = lines_.next()) {
      const CsvSplitter::State state = splitter_.split(*text, cells);
      if (state == CsvSplitter::State::kComplete) return true;
      if (state == CsvSplitter::State::kMalformed) {
        fail("text follows a closing quote in " + quote(*text), kQuoteHint);
      }
      bytes += text->size() + 1;
      if (bytes > kMaxLineBytes) break;
    }
    if (bytes > 0) fail("a quote opens in this row and is not closed", kQuoteHint);
    return false;
  }

  bool holds_data() {
    if (all_empty(cells)) return false;
    if (is_header(cells)) return skip("a repeated header", skipped_header_);
    if (cells.size() == names.size()) return true;
    if (is_remark(cells[0])) return skip("a comment", skipped_comment_);
    if (cells.size() > names.size() && all_empty(Cells(cells).subspan(names.size()))) return true;
    if (cut_joined_header()) return true;
    if (cells[0].starts_with("sep=")) return false;
    const std::vector<std::string> fields(cells.begin(), cells.end());
    fail(fmt::format("expected {} fields but found {} in {}", names.size(), cells.size(),
                     quote(join(fields, {&separator, 1}))),
         "correct or remove the row, and put quotes around fields that hold the separator");
  }

  bool is_header(Cells row) const {
    return row.size() >= names.size() && std::equal(names.begin(), names.end(), row.begin());
  }

  // Where a file with no final line end is joined to another, the header lands in its last row.
  bool cut_joined_header() {
    const size_t last = names.size() - 1;
    if (last == 0 || cells.size() != 2 * last + 1 || !cells[last].ends_with(names[0])) return false;
    if (!std::equal(names.rbegin(), names.rend() - 1, cells.rbegin())) return false;
    cells[last].remove_suffix(names[0].size());
    if (cells[last].ends_with(kByteOrderMark)) cells[last].remove_suffix(kByteOrderMark.size());
    skip("a repeated header", skipped_header_);
    return true;
  }

  bool skip(std::string_view what, bool& noted) {
    if (!std::exchange(noted, true)) {
      notes.push_back(fmt::format("{}: skipped {}, and any later ones", lines_.place(line), what));
    }
    return false;
  }

  [[noreturn]] void fail(const std::string& problem, const char* hint) const {
    throw Error(problem, hint).at(lines_.place(line));
  }

  static constexpr const char* kQuoteHint =
      "put quotes around the whole field, and write each quote inside it twice";

  LineReader& lines_;
  CsvSplitter splitter_;
  bool row_waiting_ = false;
  bool skipped_header_ = false;
  bool skipped_comment_ = false;
  int64_t totals_line_ = 0;
};

}  // namespace

std::unique_ptr<Rows> csv_rows(LineReader& lines, const FoldedNames& wanted) {
  const CsvLayout layout = detect_csv_layout(lines.preview(), wanted);
  auto rows = std::make_unique<CsvRows>(lines, layout);
  const auto is_wanted = [&](const std::string& name) { return wanted.contains(fold_name(name)); };
  if (layout.has_header && std::none_of(rows->names.begin(), rows->names.end(), is_wanted)) {
    rows->notes.push_back(lines.place(rows->line) + ": took this line for a header");
  }
  return rows;
}

}  // namespace tokenyard
