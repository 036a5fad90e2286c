#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "io/rows.h"

namespace tokenyard {
namespace {

namespace json = simdjson::ondemand;

constexpr int kMaxDepth = 64;
constexpr size_t kMaxPathBytes = 1024;
// How the lines of our own logs begin. A writer that is killed may leave half of one.
constexpr std::string_view kOwnLog = R"({"tokenyard_)";

// Python writes NaN and Infinity. They have no type, and are wrong only in a column that is used.
bool is(json::value& value, json::json_type type) {
  json::json_type actual{};
  return value.type().get(actual) == simdjson::SUCCESS && actual == type;
}

// Each object is a row, and each dotted path a column. Values stay text, so that a time keeps
// every digit that a double would lose.
class JsonRows : public Rows {
 public:
  JsonRows(LineReader& lines, FoldedNames wanted) : lines_(lines), wanted_(std::move(wanted)) {
    row_waiting_ = read_object();
    first_row_ = false;
  }

  bool next() override { return std::exchange(row_waiting_, false) || read_object(); }

 private:
  bool read_object() {
    while (const auto raw = lines_.next()) {
      const std::string_view text = trim(*raw);
      line = lines_.line_number();
      if (text.empty()) continue;
      if (first_row_) is_own_log_ = text.starts_with(kOwnLog);
      if (is_remark(text)) {
        note_once(skipped_remark_, "skipped a comment, and any later ones");
      } else if (is_own_log_ && text.starts_with('{') && !text.ends_with('}')) {
        note_once(skipped_torn_, "skipped a line that was cut short, and any later ones");
      } else {
        parse(text);
        return true;
      }
    }
    return false;
  }

  void note_once(bool& noted, const char* text) {
    if (!std::exchange(noted, true)) notes.push_back(lines_.place(line) + ": " + text);
  }

  void parse(std::string_view text) {
    padded_.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
    std::fill(cells.begin(), cells.end(), std::string_view());
    path_.clear();
    try {
      json::document document = parser_.iterate(padded_.data(), text.size(), padded_.size());
      flatten(document.get_object(), 1);
      const bool at_end = document.current_location().error() == simdjson::OUT_OF_BOUNDS;
      if (!at_end) throw simdjson::simdjson_error(simdjson::TRAILING_CONTENT);
    } catch (const simdjson::simdjson_error& error) {
      if (error.error() == simdjson::UTF8_ERROR) fail("the text is not UTF-8", "save it as UTF-8");
      fail(quote(text) + " is not one whole JSON object",
           "give one object a line: jq -c '.[]' does that for an array, and jq -c . for indented "
           "objects");
    }
  }

  void flatten(json::object object, int depth) {
    if (depth > kMaxDepth) {
      fail(fmt::format("objects nest more than {} deep", kMaxDepth), "flatten the records");
    }
    const size_t parent_length = path_.size();
    for (auto field : object) {
      path_.resize(parent_length);
      path_ += std::string_view(field.unescaped_key());
      json::value value = field.value();
      if (is(value, json::json_type::object)) {
        path_ += '.';
        flatten(value.get_object(), depth + 1);
      } else if (std::string_view* cell = cell_at_path()) {
        const std::string_view text = text_of(value);
        if (!cell->empty() && *cell != text) {
          fail("the key " + quote(path_) + " has two values", "keep one of them");
        }
        *cell = text;
      }
    }
  }

  // After the first row only wanted keys become columns, since some logs use keys as data.
  std::string_view* cell_at_path() {
    if (path_.size() > kMaxPathBytes) return nullptr;
    if (const auto known = by_path_.find(path_); known != by_path_.end()) {
      return &cells[known->second];
    }
    const std::string folded = fold_name(path_);
    if (!first_row_) {
      if (!wanted_.contains(folded)) return nullptr;
      if (const auto alike = by_folded_.find(folded); alike != by_folded_.end()) {
        return &cells[alike->second];
      }
    }
    if (names.size() == kMaxColumns) {
      fail(fmt::format("there are more than {} keys", kMaxColumns), "give one record a line");
    }
    by_path_.emplace(path_, names.size());
    by_folded_.emplace(folded, names.size());
    names.push_back(path_);
    return &cells.emplace_back();
  }

  static std::string_view text_of(json::value value) {
    if (is(value, json::json_type::string)) return trim(value.get_string().value());
    if (is(value, json::json_type::array)) {
      // The raw text runs on to the start of the next value.
      const std::string_view raw = json::array(value.get_array()).raw_json();
      return raw.substr(0, raw.rfind(']') + 1);
    }
    const std::string_view token = trim(value.raw_json_token());
    return token == "null" ? std::string_view() : token;
  }

  [[noreturn]] void fail(const std::string& problem, const char* hint) const {
    throw Error(problem, hint).at(lines_.place(line));
  }

  LineReader& lines_;
  FoldedNames wanted_;
  json::parser parser_;
  std::string padded_;
  std::string path_;
  std::unordered_map<std::string, size_t> by_path_;
  std::unordered_map<std::string, size_t> by_folded_;
  bool first_row_ = true;
  bool row_waiting_ = false;
  bool is_own_log_ = false;
  bool skipped_remark_ = false;
  bool skipped_torn_ = false;
};

}  // namespace

std::unique_ptr<Rows> json_rows(LineReader& lines, FoldedNames wanted) {
  return std::make_unique<JsonRows>(lines, std::move(wanted));
}

}  // namespace tokenyard
