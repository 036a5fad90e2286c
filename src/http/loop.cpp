#include "http/loop.h"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <system_error>

namespace tokenyard::http {
namespace {

constexpr size_t kScratchBytes = 256 << 10;
constexpr size_t kEventsPerWait = 256;

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

void control(const Descriptor& epoll, int operation, int fd, uint32_t events, void* owner) {
  epoll_event event{events, {.ptr = owner}};
  checked(epoll_ctl(epoll.get(), operation, fd, &event), "epoll_ctl");
}

}  // namespace

Nanos monotonic_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Mailbox::Mailbox() : bell_(checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "eventfd")) {}

void Mailbox::post(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  eventfd_write(bell_.get(), 1);
}

std::vector<std::function<void()>> Mailbox::take() {
  const std::lock_guard lock(mutex_);
  eventfd_t rings = 0;
  eventfd_read(bell_.get(), &rings);
  return std::exchange(tasks_, {});
}

Loop::Loop()
    : epoll_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      clock_(checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "timerfd_create")),
      mailbox_(std::make_shared<Mailbox>()),
      scratch_(kScratchBytes),
      events_(kEventsPerWait),
      now_(monotonic_ns()) {
  // Edge-triggered, so that the clock need not be read.
  control(epoll_, EPOLL_CTL_ADD, clock_.get(), EPOLLIN | EPOLLET, &clock_);
  control(epoll_, EPOLL_CTL_ADD, mailbox_->bell_.get(), EPOLLIN, &mailbox_);
}

// What is destroyed may retire more.
Loop::~Loop() {
  mailbox_->take();
  while (!deferred_.empty() || !retired_.empty()) {
    std::exchange(deferred_, {}).clear();
    std::exchange(retired_, {}).clear();
  }
}

void Loop::run() {
  now_ = monotonic_ns();
  for (end_turn(); !stopped_;) {
    arm();
    const int count = epoll_wait(epoll_.get(), events_.data(), std::ssize(events_), -1);
    if (count < 0 && errno == EINTR) continue;
    unhandled_ = std::span(events_).first(checked(count, "epoll_wait"));
    while (!unhandled_.empty()) {
      const epoll_event event = unhandled_.front();
      unhandled_ = unhandled_.subspan(1);
      if (event.data.ptr) dispatch(event);
    }
  }
  stopped_ = false;
}

void Loop::dispatch(const epoll_event& event) {
  now_ = monotonic_ns();
  if (event.data.ptr == &clock_) return fire_timers();
  if (event.data.ptr == &mailbox_) {
    for (std::function<void()>& task : mailbox_->take()) defer(std::move(task));
  } else {
    static_cast<Watcher*>(event.data.ptr)->on_ready(event.events);
  }
  end_turn();
}

void Loop::fire_timers() {
  armed_ns_ = kNever;
  // One that is set to now again waits for the next round, so that sockets get their turn.
  const Nanos due_ns = now_++;
  while (!timers_.empty() && timers_.begin()->first <= due_ns) {
    Timer& timer = *timers_.begin()->second;
    timer.cancel();
    timer.action_();
    end_turn();
  }
}

void Loop::end_turn() {
  while (!turn_ends_.empty() || !deferred_.empty() || !retired_.empty()) {
    // By index, because each call may add more.
    for (size_t next = 0; next < turn_ends_.size();) {
      if (Watcher* watcher = std::exchange(turn_ends_[next++], nullptr)) watcher->on_turn_end();
    }
    turn_ends_.clear();
    for (const std::function<void()>& task : std::exchange(deferred_, {})) task();
    while (!retired_.empty()) {
      const std::shared_ptr<void> last = std::move(retired_.back());
      retired_.pop_back();
    }
  }
}

// A clock that is set too early costs one empty wake, which is less than setting it each time.
void Loop::arm() {
  if (timers_.empty() || timers_.begin()->first >= armed_ns_) return;
  armed_ns_ = std::max<Nanos>(timers_.begin()->first, 1);
  const itimerspec setting{.it_value = {armed_ns_ / kSecond, armed_ns_ % kSecond}};
  checked(timerfd_settime(clock_.get(), TFD_TIMER_ABSTIME, &setting, nullptr), "timerfd_settime");
}

void Loop::watch(int fd, uint32_t events, Watcher& watcher) {
  control(epoll_, EPOLL_CTL_ADD, fd, events, &watcher);
}

void Loop::rewatch(int fd, uint32_t events, Watcher& watcher) {
  control(epoll_, EPOLL_CTL_MOD, fd, events, &watcher);
}

// Closing the descriptor would not do: a child process may hold a copy until it execs.
void Loop::forget(int fd, Watcher& watcher) {
  if (fd >= 0) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
  for (epoll_event& event : unhandled_) {
    if (event.data.ptr == &watcher) event.data.ptr = nullptr;
  }
  std::ranges::replace(turn_ends_, &watcher, nullptr);
}

void Timer::set(Nanos when) {
  if (when == when_) return;
  cancel();
  if (when == kNever) return;
  when_ = std::max(when, loop_.now());
  if (spare_.empty()) {
    place_ = loop_.timers_.emplace(when_, this);
  } else {
    spare_.key() = when_;
    place_ = loop_.timers_.insert(std::move(spare_));
  }
}

void Timer::cancel() {
  if (std::exchange(when_, kNever) != kNever) spare_ = loop_.timers_.extract(place_);
}

}  // namespace tokenyard::http
