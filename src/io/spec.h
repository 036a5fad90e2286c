#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/settings.h"

namespace tokenyard {

// A flag's value of the form "a=1:b=2". Failures throw Error, with the example as their hint.
class Spec {
 public:
  Spec(std::string_view text, const std::vector<std::string>& names, std::string example);

  std::optional<double> number(const std::string& name, double low, double high) const {
    return values_.number(name, low, high);
  }
  std::optional<int64_t> integer(const std::string& name, int64_t low, int64_t high) const {
    return values_.integer(name, low, high);
  }
  double require(const std::string& name, double low, double high) const;

 private:
  Settings values_;
  std::string hint_;
};

}  // namespace tokenyard
