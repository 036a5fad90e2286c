#pragma once

#include <thread>

#include "http/loop.h"

namespace tokenyard::http {

// A loop on a thread of its own. Make what lives on it before start(), and destroy that after
// join(). An exception there ends the thread, and is thrown again from the owner's loop.
class LoopThread {
 public:
  explicit LoopThread(std::shared_ptr<Mailbox> owner) : owner_(std::move(owner)) {}
  LoopThread(const LoopThread&) = delete;
  LoopThread& operator=(const LoopThread&) = delete;
  ~LoopThread() { finish(); }

  Loop& loop() { return loop_; }
  void start();
  void post(std::function<void()> task) { loop_.mailbox()->post(std::move(task)); }
  void answer(std::function<void()> task) { owner_->post(std::move(task)); }

  void join();    // Waits for something on the loop to stop it.
  void finish();  // Stops it after what has been posted.

 private:
  std::shared_ptr<Mailbox> owner_;
  Loop loop_;
  std::thread thread_;
};

}  // namespace tokenyard::http
