#include "http/loop_thread.h"

namespace tokenyard::http {

void LoopThread::start() {
  thread_ = std::thread([this] {
    try {
      loop_.run();
    } catch (...) {
      answer([fault = std::current_exception()] { std::rethrow_exception(fault); });
    }
  });
}

void LoopThread::join() {
  if (thread_.joinable()) thread_.join();
}

void LoopThread::finish() {
  post([this] { loop_.stop(); });
  join();
}

}  // namespace tokenyard::http
