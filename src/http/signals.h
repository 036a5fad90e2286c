#pragma once

#include <csignal>
#include <functional>
#include <initializer_list>

#include "http/loop.h"

namespace tokenyard::http {

// While one lives, these signals become calls on a loop. Make it before any thread, which inherits
// the mask that keeps them from their usual effect.
class Signals : Loop::Watcher {
 public:
  Signals(Loop& loop, std::initializer_list<int> signals, std::function<void(int)> action);
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals() override;

 private:
  void on_ready(uint32_t events) override;

  Loop& loop_;
  std::function<void(int)> action_;
  sigset_t outer_{};
  Descriptor fd_;
};

// Readies the process for many sockets: raises its limit of open files, which it returns, and
// ignores SIGPIPE.
int prepare_for_sockets();

}  // namespace tokenyard::http
