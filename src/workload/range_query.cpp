#include "workload/range_query.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "io/json.h"
#include "io/timestamp.h"

namespace tokenyard {
namespace {

constexpr size_t kLargestRangeQuery = size_t{64} << 20;
constexpr const char* kRangeQueryHint =
    "save the answer of /api/v1/query_range for a query such as "
    "sum(rate(vllm:request_success_total[5m]))";

std::string whole_document(LineReader& lines) {
  std::string text(lines.line_number(), '\n');  // So that errors have the file's line numbers.
  while (const auto line = lines.next()) {
    text.append(*line).push_back('\n');
    if (text.size() <= kLargestRangeQuery) continue;
    throw Error(lines.name() + ": a range query may have at most 64 MiB",
                "sum its series in the query, or use a longer step");
  }
  return text;
}

std::string text_in(const nlohmann::json& object, const char* key) {
  const auto value = object.find(key);
  return value != object.end() && value->is_string() ? value->get<std::string>() : "";
}

const nlohmann::json& matrix_in(const nlohmann::json& answer) {
  if (text_in(answer, "status") == "error")
    throw Error("the query failed: " + quote(text_in(answer, "error")), kRangeQueryHint);
  const nlohmann::json& data = answer.contains("data") ? answer["data"] : answer;
  if (const std::string type = text_in(data, "resultType"); !type.empty() && type != "matrix")
    throw Error("the result is a " + quote(type) + ", which has no range of times",
                kRangeQueryHint);
  const nlohmann::json& matrix = data.contains("result") ? data["result"] : data;
  if (!matrix.is_array() || matrix.empty())
    throw Error("the query gave no series", kRangeQueryHint);
  return matrix;
}

// Nothing for NaN, which is how Prometheus writes a value that it could not work out.
std::optional<LoadPoint> read_sample(const nlohmann::json& sample) {
  const bool pair = sample.is_array() && sample.size() == 2 && sample[1].is_string();
  const auto time =
      pair && sample[0].is_number() ? parse_scaled(sample[0].dump(), 9) : std::nullopt;
  if (time && sample[1] == "NaN") return std::nullopt;
  const auto rate = time ? parse_number(sample[1].get<std::string>()) : std::nullopt;
  if (time && rate && *rate >= 0 && *rate <= LoadSeries::kMaxRate) return LoadPoint{*time, *rate};
  const std::string shown = json_text(sample);
  throw Error(quote(shown) + " is not a time and a rate from 0 up", kRangeQueryHint);
}

}  // namespace

bool is_range_query(LineReader& lines) {
  std::string start;
  for (const std::string_view line : lines.preview()) start += trim(line).substr(0, 4096);
  const auto has = [&](const char* key) { return start.find(key) != std::string::npos; };
  const bool has_series = has("\"metric\"") || has("\"values\"");
  if (start.starts_with('[')) return has_series && start[1] == '{';
  return start.starts_with('{') &&
         (has("\"resultType\"") || has("\"errorType\"") || (has("\"result\"") && has_series));
}

void read_range_query(LineReader& lines, LoadSeries& series) {
  const nlohmann::json answer = parse_json(whole_document(lines), lines.name());
  try {
    const nlohmann::json& matrix = matrix_in(answer);
    std::map<Nanos, double> sums;
    for (const nlohmann::json& one : matrix) {
      if (!one.contains("values") || !one["values"].is_array())
        throw Error("a series has no list of values", kRangeQueryHint);
      for (const nlohmann::json& sample : one["values"]) {
        if (const auto point = read_sample(sample)) sums[point->time_ns] += point->rate;
      }
    }
    for (const auto& [time_ns, rate] : sums) series.points.push_back({time_ns, rate});
    if (matrix.size() > 1)
      series.notes.push_back(fmt::format("{}: added up {} series", lines.name(), matrix.size()));
  } catch (const Error& error) {
    throw error.at(lines.name());
  }
}

}  // namespace tokenyard
