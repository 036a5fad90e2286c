#include "io/csv.h"

#include "base/text.h"

namespace tokenyard {
namespace {

constexpr size_t kAbsent = std::string_view::npos;

bool could_be_formula(std::string_view text) {
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  return trim(text).find_first_of("=+-@") == 0 && !parse_number(text);
}

}  // namespace

std::string csv_field(std::string_view text) {
  std::string field = could_be_formula(text) ? "'" : "";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  // Semicolons and tabs too, since a spreadsheet may take either for the separator.
  const bool plain = text.find_first_of("\",;\t\r\n") == kAbsent && trim(text) == text;
  return plain ? field : '"' + field + '"';
}

CsvSplitter::State CsvSplitter::split(std::string_view line,
                                      std::vector<std::string_view>& fields) {
  fields.clear();
  if (!inside_quotes_ && line.find('"') == kAbsent) {
    for (size_t end = 0; end != kAbsent; line.remove_prefix(end + 1)) {
      end = line.find(separator_);
      fields.push_back(trim(line.substr(0, end)));
    }
    return State::kComplete;
  }
  const State state = unquote(line);
  if (state != State::kComplete) return state;
  size_t start = 0;
  for (const size_t end : ends_) {
    fields.push_back(trim(std::string_view(text_).substr(start, end - start)));
    start = end;
  }
  return state;
}

CsvSplitter::State CsvSplitter::unquote(std::string_view line) {
  if (!inside_quotes_) {
    text_.clear();
    ends_.clear();
  }
  while (true) {
    const size_t first = line.find_first_not_of(' ');
    if (!inside_quotes_ && first != kAbsent && line[first] == '"') {
      inside_quotes_ = true;
      line.remove_prefix(first + 1);
    }
    const bool quoted = inside_quotes_;
    if (quoted && !take_quoted(line)) return State::kInsideQuotes;
    const size_t end = line.find(separator_);
    const std::string_view bare = trim(line.substr(0, end));
    if (quoted && !bare.empty()) return State::kMalformed;
    text_ += bare;
    ends_.push_back(text_.size());
    if (end == kAbsent) return State::kComplete;
    line.remove_prefix(end + 1);
  }
}

// Moves past the closing quote, if this line has it.
bool CsvSplitter::take_quoted(std::string_view& line) {
  for (size_t end = 0; (end = line.find('"')) != kAbsent; line.remove_prefix(1)) {
    text_ += line.substr(0, end);
    line.remove_prefix(end + 1);
    if (!line.starts_with('"')) {
      inside_quotes_ = false;
      return true;
    }
    text_ += '"';
  }
  text_.append(line).append("\n");
  return false;
}

}  // namespace tokenyard
