#pragma once

#include <string>
#include <vector>

namespace tokenyard {

struct Series {
  struct Point {
    double x = 0;
    double y = 0;
  };

  std::string marker;  // One character wide.
  std::string label;
  std::vector<Point> points;
  bool joined = false;  // By a dotted line, in order.
};

// The unit that suits a span of time.
struct TimeAxis {
  const char* name;
  double seconds;
};
TimeAxis time_axis(double span_s);

// A scatter plot for a terminal, with axes from 0. Later series are drawn over earlier ones.
std::string plot(const std::vector<Series>& series, const std::string& x_label,
                 const std::string& y_label);

}  // namespace tokenyard
