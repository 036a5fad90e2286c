#include "http/signals.h"

#include <sys/resource.h>
#include <sys/signalfd.h>

#include <algorithm>

#include "base/error.h"

namespace tokenyard::http {

Signals::Signals(Loop& loop, std::initializer_list<int> signals, std::function<void(int)> action)
    : loop_(loop), action_(std::move(action)) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  pthread_sigmask(SIG_BLOCK, &set, &outer_);
  fd_ = Descriptor(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
  TY_CHECK(fd_);
  loop_.watch(fd_.get(), EPOLLIN, *this);
}

Signals::~Signals() {
  loop_.forget(fd_.get(), *this);
  // One that came late must not end the process as it leaves in good order.
  for (signalfd_siginfo late{}; read(fd_.get(), &late, sizeof late) > 0;) {
  }
  pthread_sigmask(SIG_SETMASK, &outer_, nullptr);
}

void Signals::on_ready(uint32_t /*events*/) {
  signalfd_siginfo info{};
  if (read(fd_.get(), &info, sizeof info) > 0) action_(static_cast<int>(info.ssi_signo));
}

int prepare_for_sockets() {
  constexpr rlim_t kMostFiles = 1 << 20;
  std::signal(SIGPIPE, SIG_IGN);
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::min(limit.rlim_max, kMostFiles);
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0) getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(limit.rlim_cur);
}

}  // namespace tokenyard::http
