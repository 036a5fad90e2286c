#include "report/plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "base/text.h"
#include "io/format.h"

namespace tokenyard {
namespace {

constexpr int kTicks = 4;
constexpr int kColumns = 16 * kTicks;
constexpr int kRows = 3 * kTicks;

// The end of an axis whose ticks are round numbers.
double axis_end(double largest) {
  if (largest <= 0) return kTicks;
  const double unit = std::pow(10, std::floor(std::log10(largest / kTicks)));
  for (const double step : {1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0}) {
    if (step * unit * kTicks >= largest) return step * unit * kTicks;
  }
  return 10 * unit * kTicks;
}

std::string tick_label(double value) {
  return value >= 1000 ? rounded(value) : fmt::format("{:.4g}", value);
}

class Canvas {
 public:
  explicit Canvas(const std::vector<Series>& series) {
    for (const Series& one : series) {
      for (const Series::Point& point : one.points) {
        end_ = {std::max(end_.x, point.x), std::max(end_.y, point.y)};
      }
    }
    end_ = {axis_end(end_.x), axis_end(end_.y)};
    for (auto& row : cells_) row.fill(" ");
  }

  void mark(Series::Point point, std::string_view marker) {
    cells_[std::lround(point.y / end_.y * kRows)][std::lround(point.x / end_.x * kColumns)] =
        marker;
  }

  void join(Series::Point from, Series::Point to) {
    const double cells = std::max(std::abs(to.x - from.x) / end_.x * kColumns,
                                  std::abs(to.y - from.y) / end_.y * kRows);
    for (int i = 1; i < cells; ++i) {
      mark({std::lerp(from.x, to.x, i / cells), std::lerp(from.y, to.y, i / cells)}, "·");
    }
  }

  std::string render(const std::string& x_label) const {
    std::string text;
    for (int row = kRows; row >= 0; --row) {
      const bool tick = row % (kRows / kTicks) == 0;
      text +=
          fmt::format("{:>9} {}", tick ? tick_label(end_.y * row / kRows) : "", tick ? "┤" : "│");
      for (const std::string_view cell : cells_[row]) text += cell;
      text.erase(text.find_last_not_of(' ') + 1);
      text += '\n';
    }
    std::string labels;
    text += "          └┬";
    for (int tick = 1; tick <= kTicks; ++tick) {
      text += fmt::format("{:─>{}}", "┬", kColumns / kTicks);
      labels += fmt::format("{:>{}}", tick_label(end_.x * tick / kTicks), kColumns / kTicks);
    }
    return text + fmt::format("\n{:>12}{}\n{:>{}}\n", 0, labels, x_label, kColumns + 12);
  }

 private:
  Series::Point end_;
  std::array<std::array<std::string_view, kColumns + 1>, kRows + 1> cells_;
};

}  // namespace

TimeAxis time_axis(double span_s) {
  for (const TimeAxis axis : {TimeAxis{"days", 86400}, {"hours", 3600}, {"minutes", 60}}) {
    if (span_s >= kTicks * axis.seconds) return axis;
  }
  return {"seconds", 1};
}

std::string plot(const std::vector<Series>& series, const std::string& x_label,
                 const std::string& y_label) {
  Canvas canvas(series);
  for (const Series& one : series) {
    for (size_t i = 1; one.joined && i < one.points.size(); ++i) {
      canvas.join(one.points[i - 1], one.points[i]);
    }
  }
  std::string legend;
  for (const Series& one : series) {
    for (const Series::Point& point : one.points) canvas.mark(point, one.marker);
    if (!one.points.empty()) legend += fmt::format("   {} {}", one.marker, printable(one.label));
  }
  return fmt::format("  {}\n{}        {}\n", y_label, canvas.render(x_label), legend);
}

}  // namespace tokenyard
