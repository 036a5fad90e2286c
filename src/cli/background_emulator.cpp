#include "cli/background_emulator.h"

#include <fmt/core.h>

namespace tokenyard {

BackgroundEmulator::BackgroundEmulator(const Emulation& emulation)
    : emulator_(loop_, emulation.fleet, emulation.options) {
  const std::string options = backend_options(emulation.fleet);
  for (const std::string& url : emulator_.urls())
    backends_.push_back(fmt::format("{},{}", url, options));
  thread_ = std::thread([this] { loop_.run(); });
}

BackgroundEmulator::~BackgroundEmulator() {
  loop_.mailbox()->post([this] { loop_.stop(); });
  thread_.join();
}

}  // namespace tokenyard
