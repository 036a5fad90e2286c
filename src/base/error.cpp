#include "base/error.h"

namespace tokenyard {

void fail_check(const char* condition, const char* file, int line) {
  throw std::logic_error(std::string(file) + ":" + std::to_string(line) +
                         ": check failed: " + condition);
}

}  // namespace tokenyard
