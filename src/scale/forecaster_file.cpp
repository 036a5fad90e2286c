// A forecaster as a JSON document. Only the LSTM and the scores are stored: the rest follows from
// the loads.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "io/json.h"
#include "scale/forecaster.h"

namespace tokenyard {
namespace {

using nlohmann::json;

constexpr const char* kForecastKey = "tokenyard_forecast";
constexpr int kForecastVersion = 1;
constexpr double kLargestWeight = 1e6;
constexpr int64_t kLargestCount = int64_t{1} << 50;

class SavedForecast {
 public:
  SavedForecast(std::string_view text, std::string_view source)
      : source_(source), json_(parse_json(text, source)) {
    if (integer(kForecastKey, 1, INT32_MAX) > kForecastVersion)
      throw Error(source_ + ": the forecast is newer than this release reads", "upgrade Tokenyard");
  }

  int64_t integer(const char* key, int64_t low, int64_t high) const {
    const json& value = field(key);
    if (!value.is_number_integer()) fail(key);
    const auto number = value.get<int64_t>();
    if (number < low || number > high) fail(key);
    return number;
  }

  double number(const char* key, const json& value, double low, double high) const {
    if (!value.is_number() || value.get<double>() < low || value.get<double>() > high) fail(key);
    return value.get<double>();
  }

  std::vector<double> numbers(const char* key, const json& list, size_t size, double low,
                              double high) const {
    if (!list.is_array() || list.size() != size) fail(key);
    std::vector<double> values;
    for (const json& value : list) values.push_back(number(key, value, low, high));
    return values;
  }

  const json& list(const char* key, size_t longest) const {
    if (!field(key).is_array() || field(key).size() > longest) fail(key);
    return field(key);
  }

  const json& field(const char* key) const {
    if (!json_.is_object() || !json_.contains(key)) fail(key);
    return json_[key];
  }

 private:
  [[noreturn]] void fail(const char* key) const {
    throw Error(fmt::format("{}: '{}' is missing or wrong for a saved forecast", source_, key),
                "remove the file, and the forecast learns afresh");
  }

  std::string source_;
  json json_;
};

using Loads = std::vector<std::optional<double>>;

// The means over steps of another length, which end where the old ones do.
Loads resample(const Loads& loads, Nanos old_ns, Nanos new_ns) {
  const double stretch = static_cast<double>(new_ns) / static_cast<double>(old_ns);
  const auto size = static_cast<double>(loads.size());
  Loads result(static_cast<size_t>(std::min<double>(size / stretch, LoadHistory::kMaxSteps)));
  for (size_t back = 0; back < result.size(); ++back) {
    const auto first = static_cast<size_t>(static_cast<double>(back) * stretch);
    const auto end =
        std::max(static_cast<size_t>(static_cast<double>(back + 1) * stretch), first + 1);
    double sum = 0;
    int count = 0;
    for (size_t i = first; i < std::min(end, loads.size()); ++i) {
      const std::optional<double>& load = loads[loads.size() - 1 - i];
      sum += load.value_or(0);
      count += load.has_value();
    }
    if (count > 0) result[result.size() - 1 - back] = sum / count;
  }
  return result;
}

LstmForecast::Memory read_memory(const SavedForecast& saved, size_t size) {
  const auto list = [&](const char* key, double low, double high) {
    return saved.numbers(key, saved.field(key), size, low, high);
  };
  return {list("weights", -kLargestWeight, kLargestWeight), list("momentum", -1e30, 1e30),
          list("energy", 0, 1e60), saved.integer("updates", 0, kLargestCount)};
}

}  // namespace

std::string Forecaster::save(Nanos wall_ns) const {
  const LstmForecast::Memory memory = lstm_.memory();
  json loads = json::array();
  for (int64_t step = history_.begin(); step < history_.end(); ++step)
    loads.push_back(history_[step].seen ? json(history_[step].load) : json());
  json awaited = json::array();
  for (const auto& uppers : awaited_) awaited.push_back(uppers ? json(*uppers) : json());
  const json saved = {{kForecastKey, kForecastVersion},
                      {"wall_ns", wall_ns},
                      {"step_ns", options_.step_ns},
                      {"quantile", options_.quantile},
                      {"first_step", history_.begin()},
                      {"loads", loads},
                      {"awaited", awaited},
                      {"losses", losses_},
                      {"scored", scored_},
                      {"weights", memory.weights},
                      {"momentum", memory.momentum},
                      {"energy", memory.energy},
                      {"updates", memory.updates}};
  return saved.dump() + "\n";
}

Nanos Forecaster::restore(std::string_view text, std::string_view source) {
  const SavedForecast saved(text, source);
  const Nanos step_ns = saved.integer("step_ns", 1, kLongestTime);
  const Nanos wall_ns = saved.integer("wall_ns", -kNever / 2, kNever / 2);
  Loads loads;
  for (const json& load : saved.list("loads", LoadHistory::kMaxSteps)) {
    loads.push_back(load.is_null() ? std::nullopt
                                   : std::optional(saved.number("loads", load, 0, kLargestLoad)));
  }

  Forecaster restored(options_);
  restored.history_ = LoadHistory(options_.step_ns, options_.horizon,
                                  saved.integer("first_step", 0, kLargestCount));
  for (const auto& load : resample(loads, step_ns, options_.step_ns)) restored.extend(load);
  restored.lstm_.recall(read_memory(saved, lstm_.memory().weights.size()));

  const json& awaited = saved.list("awaited", kLongestHorizon);
  if (step_ns == options_.step_ns && awaited.size() == awaited_.size() &&
      saved.number("quantile", saved.field("quantile"), 0, 1) == options_.quantile) {
    const auto read = [&](const char* key, const json& list, ByMethod<double>& values) {
      std::ranges::copy(saved.numbers(key, list, values.size(), 0, 1e30), values.begin());
    };
    for (size_t i = 0; i < awaited.size(); ++i) {
      if (!awaited[i].is_null()) read("awaited", awaited[i], restored.awaited_[i].emplace());
    }
    read("losses", saved.field("losses"), restored.losses_);
    restored.scored_ = saved.integer("scored", 0, kLargestCount);
  }
  restored.predict();
  *this = std::move(restored);
  return wall_ns;
}

}  // namespace tokenyard
