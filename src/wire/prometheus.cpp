#include "wire/prometheus.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/text.h"

namespace tokenyard::wire {
namespace {

// Where the quoted text that opens at `start` closes.
size_t closing_quote(std::string_view text, size_t start) {
  size_t at = start + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return std::min(at, text.size());
}

std::optional<Sample> parse_sample(std::string_view line) {
  size_t at = line.find_first_of("{ \t");
  if (line.starts_with('#') || at == std::string_view::npos) return std::nullopt;
  Sample sample{line.substr(0, at)};
  if (line[at] == '{') {
    const size_t open = at;
    for (; at < line.size() && line[at] != '}'; ++at) {
      if (line[at] == '"') at = closing_quote(line, at);
    }
    if (at >= line.size()) return std::nullopt;
    sample.labels = line.substr(open + 1, at - open - 1);
  }
  const std::string_view rest = trim(line.substr(at + 1));
  const std::optional<double> value = parse_number(rest.substr(0, rest.find_first_of(" \t")));
  if (!value) return std::nullopt;
  sample.value = *value;
  return sample;
}

}  // namespace

std::string_view Sample::label(std::string_view key) const {
  for (std::string_view rest = labels;;) {
    const size_t open = rest.find("=\"");
    if (open == std::string_view::npos) return {};
    const size_t close = closing_quote(rest, open + 1);
    if (trim(rest.substr(0, open)) == key) return rest.substr(open + 2, close - open - 2);
    rest.remove_prefix(std::min(close + 2, rest.size()));
  }
}

std::optional<Sample> next_sample(std::string_view& text) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (const auto sample = parse_sample(trim(line))) return sample;
  }
  return std::nullopt;
}

void SecondsHistogram::add(double seconds) {
  ++counts[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  sum += seconds;
}

void MetricsWriter::begin(std::string_view name, std::string_view type, std::string_view help) {
  name_ = name;
  fmt::format_to(std::back_inserter(text_), "# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
}

void MetricsWriter::line(std::string_view suffix, Labels labels, std::string_view bound,
                         double value) {
  text_.append(name_).append(suffix);
  char separator = '{';
  const auto put = [&](const Label& label) {
    text_.append(1, std::exchange(separator, ',')).append(label.name).append("=\"");
    for (const char c : label.value) {
      if (c == '\\' || c == '"' || c == '\n') text_ += '\\';
      text_ += c == '\n' ? 'n' : c;
    }
    text_ += '"';
  };
  std::ranges::for_each(labels, put);
  if (!bound.empty()) put({"le", bound});
  fmt::format_to(std::back_inserter(text_), "{} {}\n", separator == ',' ? "}" : "", value);
}

void MetricsWriter::add(Labels labels, double value) { line("", labels, "", value); }

void MetricsWriter::add(Labels labels, const SecondsHistogram& histogram) {
  double count = 0;
  for (size_t i = 0; i < histogram.counts.size(); ++i) {
    count += static_cast<double>(histogram.counts[i]);
    const bool last = i == SecondsHistogram::kBounds.size();
    line("_bucket", labels, last ? "+Inf" : fmt::to_string(SecondsHistogram::kBounds[i]), count);
  }
  line("_sum", labels, "", histogram.sum);
  line("_count", labels, "", count);
}

}  // namespace tokenyard::wire
