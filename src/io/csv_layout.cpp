#include "io/csv_layout.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "io/csv.h"

namespace tokenyard {
namespace {

using Lines = std::span<const std::string_view>;

// The comma is last because the others are seldom anything but separators.
constexpr std::string_view kSeparators = "\t;|,";

struct LineShape {
  size_t fields = 0;
  size_t wanted_names = 0;
  bool has_number = false;
};

bool looks_numeric(std::string_view field) {
  return field.find_first_of("0123456789") != std::string_view::npos &&
         field.find_first_not_of("0123456789+-.,eE") == std::string_view::npos;
}

LineShape shape_of(std::string_view line, char separator, const FoldedNames& wanted) {
  std::vector<std::string_view> fields;
  CsvSplitter splitter(separator);
  splitter.split(line, fields);
  LineShape shape{.fields = fields.size()};
  for (const std::string_view field : fields) {
    shape.wanted_names += wanted.contains(fold_name(field));
    shape.has_number |= looks_numeric(field);
  }
  return shape;
}

std::optional<CsvLayout> by_names(Lines lines, std::string_view separators,
                                  const FoldedNames& wanted) {
  for (size_t i = 0; i < lines.size(); ++i) {
    for (const char separator : separators) {
      if (shape_of(lines[i], separator, wanted).wanted_names >= 2) return {{separator, i, true}};
    }
  }
  return std::nullopt;
}

char commonest(Lines lines, std::string_view separators) {
  const auto lines_with = [&](char separator) {
    return std::count_if(lines.begin(), lines.end(), [&](std::string_view line) {
      return line.find(separator) != std::string_view::npos;
    });
  };
  const char best = *std::max_element(separators.begin(), separators.end(), [&](char a, char b) {
    return lines_with(a) < lines_with(b);
  });
  return lines_with(best) > 0 ? best : separators.back();
}

CsvLayout by_shape(Lines lines, char separator) {
  CsvLayout widest{.separator = separator};
  size_t most_fields = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (trim(lines[i]).empty() || declares_separator(lines[i])) continue;
    const LineShape shape = shape_of(lines[i], separator, {});
    if (shape.has_number)
      return shape.fields <= most_fields ? widest : CsvLayout{separator, i, false};
    if (shape.fields > most_fields) {
      most_fields = shape.fields;
      widest.first_line = i;
    }
  }
  return widest;
}

}  // namespace

bool declares_separator(std::string_view line) {
  return line.size() == 5 && lower(line).starts_with("sep=");
}

CsvLayout detect_csv_layout(Lines lines, const FoldedNames& wanted) {
  const auto separators = declares_separator(lines[0]) ? lines[0].substr(4) : kSeparators;
  if (const auto layout = by_names(lines, separators, wanted)) return *layout;
  return by_shape(lines, commonest(lines, separators));
}

}  // namespace tokenyard
