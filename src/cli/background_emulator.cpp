#include "cli/background_emulator.h"

#include <fmt/core.h>

namespace tokenyard {

BackgroundEmulator::BackgroundEmulator(const Emulation& emulation)
    : emulator_(loop_, emulation.fleet, emulation.options) {
  const uint32_t max_running = describe_replicas(emulation.fleet).front().max_running;
  for (const std::string& url : emulator_.urls())
    backends_.push_back(fmt::format("{},max-running={}", url, max_running));
  thread_ = std::thread([this] { loop_.run(); });
}

BackgroundEmulator::~BackgroundEmulator() {
  loop_.mailbox()->post([this] { loop_.stop(); });
  thread_.join();
}

}  // namespace tokenyard
