#include "workload/class_picker.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "workload/workload.h"

namespace tokenyard {
namespace {

int32_t index_of(const std::string& name, const std::vector<RequestClass>& classes) {
  if (classes.size() == 1 && classes[0].name == kDefaultClassName) return 0;
  for (int32_t i = 0; i < std::ssize(classes); ++i) {
    if (same_class_name(classes[i].name, name)) return i;
  }
  std::vector<std::string> declared;
  declared.reserve(classes.size());
  for (const RequestClass& request_class : classes) declared.push_back(request_class.name);
  throw Error(
      "the trace has the class " + quote(name) + ", which no --class declares",
      "declare it, or ignore the column with --columns class=none; " + suggest(name, declared));
}

}  // namespace

ClassPicker::ClassPicker(const Workload& workload, Random random) : random_(random) {
  if (workload.trace && !workload.trace->class_names.empty()) {
    for (const std::string& name : workload.trace->class_names) {
      by_recorded_.push_back(index_of(name, workload.classes));
    }
    return;
  }
  double total = 0;
  for (const RequestClass& request_class : workload.classes) {
    cumulative_shares_.push_back(total += request_class.share);
  }
  if (total == 0) throw Error("every class has a share of 0", "give one a share above 0");
  for (double& share : cumulative_shares_) share /= total;
}

int32_t ClassPicker::next(int32_t recorded) {
  if (!by_recorded_.empty()) return by_recorded_[recorded];
  if (cumulative_shares_.size() == 1) return 0;
  const double chance = random_.uniform();
  return static_cast<int32_t>(std::count_if(cumulative_shares_.begin(), cumulative_shares_.end(),
                                            [&](double share) { return share <= chance; }));
}

}  // namespace tokenyard
