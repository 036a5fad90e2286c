#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tokenyard {

// Users' text as one field of a CSV file: quoted if need be, and with an apostrophe before
// anything that a spreadsheet would run as a formula.
std::string csv_field(std::string_view text);

// Cuts records into trimmed fields. Quotes are as in RFC 4180, but may have spaces around them.
class CsvSplitter {
 public:
  enum class State {
    kComplete,
    kInsideQuotes,  // The record goes on in the next line.
    kMalformed,     // Text follows a closing quote.
  };

  explicit CsvSplitter(char separator) : separator_(separator) {}

  // Takes a line. For kComplete it sets `fields`, which are valid while `line` is and until the
  // next call.
  State split(std::string_view line, std::vector<std::string_view>& fields);

 private:
  State unquote(std::string_view line);
  bool take_quoted(std::string_view& line);

  char separator_;
  bool inside_quotes_ = false;
  std::string text_;  // The fields of a record that has quotes, end to end.
  std::vector<size_t> ends_;
};

}  // namespace tokenyard
