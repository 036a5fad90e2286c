#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace tokenyard {

// Bad input, or a question with no feasible answer. The message names the file, line and value;
// the hint says what to do. Any other exception is a fault of ours.
class Error : public std::runtime_error {
 public:
  Error(const std::string& message, std::string hint)
      : std::runtime_error(message), hint_(std::move(hint)) {}

  const std::string& hint() const { return hint_; }

  // The same error, with "place: " before its message.
  Error at(const std::string& place) const { return {place + ": " + what(), hint_}; }

 private:
  std::string hint_;
};

// A missing tool or a full disk. It says nothing of the input, which may do well on another day.
class MachineFault : public Error {
 public:
  using Error::Error;
};

[[noreturn]] void fail_check(const char* condition, const char* file, int line);

}  // namespace tokenyard

// Asserts an invariant in every build, by throwing std::logic_error.
#define TY_CHECK(condition) \
  ((condition) ? void() : ::tokenyard::fail_check(#condition, __FILE__, __LINE__))
