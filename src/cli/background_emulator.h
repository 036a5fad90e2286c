#pragma once

#include <thread>

#include "cli/emulate_flags.h"

namespace tokenyard {

// Emulated replicas on a thread of their own, for a gateway in the same process.
class BackgroundEmulator {
 public:
  explicit BackgroundEmulator(const Emulation& emulation);  // Throws Error.
  BackgroundEmulator(const BackgroundEmulator&) = delete;
  BackgroundEmulator& operator=(const BackgroundEmulator&) = delete;
  ~BackgroundEmulator();

  const std::vector<std::string>& backends() const {
    return backends_;
  }  // As --backend takes them.
  const std::string& model() const { return emulator_.model(); }

 private:
  http::Loop loop_;
  Emulator emulator_;
  std::vector<std::string> backends_;
  std::thread thread_;
};

}  // namespace tokenyard
