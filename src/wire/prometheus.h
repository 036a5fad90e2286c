#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

// Prometheus's text format.

namespace tokenyard::wire {

inline constexpr std::string_view kPrometheusType = "text/plain; version=0.0.4; charset=utf-8";

struct Sample {
  std::string_view name;
  std::string_view labels;  // Between the braces.
  double value = 0;

  std::string_view label(std::string_view key) const;  // Still escaped; empty if it has none.
};

// Takes the next sample from the front of `text`, passing over lines that hold no finite one.
std::optional<Sample> next_sample(std::string_view& text);

// Counts of durations, in buckets from a millisecond to ten minutes.
struct SecondsHistogram {
  static constexpr std::array kBounds = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,   0.25, 0.5,
                                         1.0,   2.5,    5.0,   10.0, 25.0,  60.0, 120.0, 600.0};

  void add(double seconds);

  std::array<uint64_t, kBounds.size() + 1> counts{};
  double sum = 0;
};

class MetricsWriter {
 public:
  struct Label {
    std::string_view name;
    std::string_view value;  // Any text.
  };
  using Labels = std::initializer_list<Label>;

  // Each starts a family, to which the samples that follow belong.
  void counter(std::string_view name, std::string_view help) { begin(name, "counter", help); }
  void gauge(std::string_view name, std::string_view help) { begin(name, "gauge", help); }
  void histogram(std::string_view name, std::string_view help) { begin(name, "histogram", help); }

  void add(Labels labels, double value);
  void add(Labels labels, const SecondsHistogram& histogram);

  const std::string& text() const { return text_; }

 private:
  void begin(std::string_view name, std::string_view type, std::string_view help);
  void line(std::string_view suffix, Labels labels, std::string_view bound, double value);

  std::string name_;
  std::string text_;
};

}  // namespace tokenyard::wire
