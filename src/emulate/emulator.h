#pragma once

#include <memory>
#include <string>
#include <vector>

#include "http/loop.h"
#include "sim/fleet.h"

namespace tokenyard {

struct EmulatorOptions {
  std::string host = "127.0.0.1";
  int port = 0;                    // Of the first replica, and the rest follow. 0: any free ones.
  std::vector<std::string> names;  // That the model answers to; its own if there are none.
  std::vector<std::string> adapters;  // Listed as LoRA adapters of it.
};

// Serves each engine of a fleet in real time, as vLLM would. The fleet's routers play no part.
// It belongs to its loop's thread, and must be destroyed before the loop.
class Emulator {
 public:
  static constexpr int kMaxEngines = 1024;

  Emulator(http::Loop& loop, const Fleet& fleet, EmulatorOptions options);  // Throws Error.
  ~Emulator();

  std::vector<std::string> urls() const;  // With no "/v1".
  const std::string& model() const { return options_.names.front(); }

 private:
  class Endpoint;

  EmulatorOptions options_;
  std::vector<std::unique_ptr<Endpoint>> endpoints_;
};

}  // namespace tokenyard
