// Times a device, and prints one line of JSON. Its arguments: open_device()'s number, and seconds.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "probe/device.h"

namespace tokenyard::probe {
namespace {

constexpr double kSampleSeconds = 0.02;
constexpr int kMostRepeats = 1 << 20;

double now_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class Timing {
 public:
  // Warms the trial up, and finds how many repeats make a sample.
  Timing(std::string members, Trial trial)
      : members_(std::move(members)), trial_(std::move(trial)) {
    trial_.run(1);
    while (seconds() < kSampleSeconds / 2 && repeats_ < kMostRepeats) repeats_ *= 2;
  }

  void sample() { rates_.push_back(trial_.amount * repeats_ / seconds()); }

  void print() {
    std::ranges::sort(rates_);
    std::printf(R"({%s, "per_s": %.6g})", members_.c_str(), rates_[rates_.size() / 2]);
  }

 private:
  double seconds() const {
    const double start = now_seconds();
    trial_.run(repeats_);
    return std::max(now_seconds() - start, 1e-9);
  }

  std::string members_;
  Trial trial_;
  int repeats_ = 1;
  std::vector<double> rates_;
};

// From a decoding step's product to a large square.
std::vector<Shape> shapes_for(int width) {
  return {{1, width, 4 * width},     {16, width, 4 * width}, {128, width, 4 * width},
          {width, width, 4 * width}, {256, 256, 256},        {2 * width, 2 * width, 2 * width}};
}

std::vector<Timing> timings_of(Device& device, const Facts& facts) {
  std::vector<Timing> timings;
  const auto add = [&](const std::string& name, Trial trial, const std::string& more = "") {
    if (trial.run) timings.emplace_back(R"("trial": ")" + name + '"' + more, std::move(trial));
  };
  for (const std::string& type : facts.types) {
    for (const Shape shape : shapes_for(facts.width)) {
      add(type, device.product(type, shape),
          R"(, "shape": [)" + std::to_string(shape.rows) + ", " + std::to_string(shape.inputs) +
              ", " + std::to_string(shape.outputs) + "]");
    }
  }
  add("memory", device.memory());
  add("launch", device.launch());
  add("link", device.link());
  add("link_hop", device.link_hop());
  add("new_pages", device.new_pages());
  return timings;
}

void measure(Device& device, double seconds) {
  const double end = now_seconds() + seconds;
  Facts facts = device.facts();
  std::vector<Timing> timings = timings_of(device, facts);
  // In rounds, so that a slow spell of the machine is no one trial's.
  do {
    for (Timing& timing : timings) timing.sample();
  } while (now_seconds() < end);

  std::erase_if(facts.name, [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; });
  std::printf(R"({"name": "%s", "family": "%s", "memory_bytes": %.0f, "count": %d, "trials": [)",
              facts.name.c_str(), facts.family.c_str(), facts.memory_bytes, facts.count);
  for (Timing& timing : timings) {
    timing.print();
    std::fputs(&timing == &timings.back() ? "]}\n" : ", ", stdout);
  }
}

}  // namespace
}  // namespace tokenyard::probe

int main(int count, char** arguments) {
  using namespace tokenyard;
  try {
    if (count != 3) throw Error("this program is started by the command", "tokenyard bench device");
    const auto number = static_cast<int>(std::strtol(arguments[1], nullptr, 10));
    probe::measure(*probe::open_device(number), std::strtod(arguments[2], nullptr));
    return 0;
  } catch (const Error& error) {
    std::fprintf(stderr, "error: %s\nhint: %s\n", error.what(), error.hint().c_str());
  } catch (const std::exception& fault) {
    std::fprintf(stderr, "error: %s\nhint: the probe needs 1 GiB of free memory\n", fault.what());
  }
  return 1;
}
