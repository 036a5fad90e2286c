#pragma once

#include <sys/epoll.h>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/units.h"
#include "http/descriptor.h"

namespace tokenyard::http {

class Timer;

// Carries work from other threads to a loop, and may outlive it.
class Mailbox {
 public:
  Mailbox();
  void post(std::function<void()> task);

 private:
  friend class Loop;
  std::vector<std::function<void()>> take();

  Descriptor bell_;
  std::mutex mutex_;
  std::vector<std::function<void()>> tasks_;
};

// One thread's sockets and timers. Make it before them, and use it on that thread alone.
// Readiness is level-triggered, so that one read serves an event and none comes back empty.
class Loop {
 public:
  class Watcher {
   public:
    virtual ~Watcher() = default;
    virtual void on_ready(uint32_t events) = 0;
    virtual void on_turn_end() {}
  };

  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  void run();  // Until stop(). An exception from a callback comes out here.
  void stop() { stopped_ = true; }

  // On the monotonic clock, as of the present event.
  Nanos now() const { return now_; }

  void watch(int fd, uint32_t events, Watcher& watcher);
  void rewatch(int fd, uint32_t events, Watcher& watcher);
  void forget(int fd, Watcher& watcher);  // No call reaches it afterwards.

  // These wait for the present callback to return.
  void call_at_turn_end(Watcher& watcher) { turn_ends_.push_back(&watcher); }
  void defer(std::function<void()> task) { deferred_.push_back(std::move(task)); }
  void retire(std::shared_ptr<void> object) { retired_.push_back(std::move(object)); }

  std::shared_ptr<Mailbox> mailbox() const { return mailbox_; }

  // Every read goes here, so that a quiet connection needs no buffer.
  std::span<char> scratch() { return scratch_; }

 private:
  friend class Timer;
  using Timers = std::multimap<Nanos, Timer*>;

  void dispatch(const epoll_event& event);
  void fire_timers();
  void end_turn();
  void arm();

  Descriptor epoll_;
  Descriptor clock_;
  std::shared_ptr<Mailbox> mailbox_;
  std::vector<char> scratch_;
  std::vector<epoll_event> events_;
  std::span<epoll_event> unhandled_;
  Timers timers_;
  Nanos armed_ns_ = kNever;
  Nanos now_;
  std::vector<Watcher*> turn_ends_;
  std::vector<std::function<void()>> deferred_;
  std::vector<std::shared_ptr<void>> retired_;
  bool stopped_ = false;
};

// Calls `action` once at the time last set, unless it is destroyed first.
class Timer {
 public:
  Timer(Loop& loop, std::function<void()> action) : loop_(loop), action_(std::move(action)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  void set(Nanos when);  // kNever cancels.
  void set_after(Nanos delay_ns) { set(loop_.now() + delay_ns); }
  void cancel();
  Nanos when() const { return when_; }

 private:
  friend class Loop;

  Loop& loop_;
  std::function<void()> action_;
  Nanos when_ = kNever;
  Loop::Timers::iterator place_;
  Loop::Timers::node_type spare_;  // So that only the first set() allocates.
};

Nanos monotonic_ns();

}  // namespace tokenyard::http
