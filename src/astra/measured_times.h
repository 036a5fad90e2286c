#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "astra/layers.h"

namespace tokenyard::astra {

// A user's table of times by layer. A name may hold * and ?; the last row that gives a time counts.
class MeasuredTimes {
 public:
  MeasuredTimes() = default;

  // Notes what the table leaves to the cost model. Throws Error.
  MeasuredTimes(const std::string& path, const std::vector<Layer>& layers,
                std::vector<std::string>& notes);

  void set_passes(std::vector<Layer>& layers) const;
  void set_updates(std::vector<Layer>& layers) const;

 private:
  // For each layer: the three passes, and the update.
  std::vector<std::array<std::optional<double>, 4>> seconds_;
};

}  // namespace tokenyard::astra
