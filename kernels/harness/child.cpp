#include "child.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace harness {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kSecondsToStart = 120;
constexpr rlim_t kLargestLog = 64 << 20;
constexpr size_t kShownLog = 8000;

#ifdef __x86_64__
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
constexpr std::array kForks = {SYS_fork, SYS_vfork};
constexpr std::array kOpens = {SYS_open, SYS_openat, SYS_openat2, SYS_memfd_create, SYS_shmget};
#else
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
constexpr std::array<int, 0> kForks = {};
constexpr std::array kOpens = {SYS_openat, SYS_openat2, SYS_memfd_create, SYS_shmget};
#endif

constexpr std::array kOnOthers = {SYS_kill,
                                  SYS_tkill,
                                  SYS_rt_sigqueueinfo,
                                  SYS_rt_tgsigqueueinfo,
                                  SYS_pidfd_open,
                                  SYS_ptrace,
                                  SYS_process_vm_writev,
                                  SYS_setpriority,
                                  SYS_sched_setscheduler,
                                  SYS_sched_setattr};

// Another process would go on while the player is stopped, a file could be a library, and a rival
// could be slowed.
std::vector<sock_filter> filter_for(const Rules& rules) {
  constexpr uint32_t kDenied = SECCOMP_RET_ERRNO | EPERM, kOtherInterface = 0x40000000;
  std::vector<sock_filter> code = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ, kArchitecture, 0, 2),
                                   BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                   BPF_JUMP(BPF_JMP | BPF_JGE, kOtherInterface, 0, 1),
                                   BPF_STMT(BPF_RET, kDenied)};
  const auto deny = [&](uint32_t call, uint32_t answer) {
    code.insert(code.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1), BPF_STMT(BPF_RET, answer)});
  };
  if (!rules.may_open_files) {
    for (const int call : kOpens) deny(call, kDenied);
  }
  for (const int call : kForks) deny(call, kDenied);
  for (const int call : kOnOthers) deny(call, kDenied);
  for (const auto& [call, own] : {std::pair<uint32_t, uint32_t>(SYS_tgkill, getpid()),
                                  {SYS_sched_setaffinity, 0},
                                  {SYS_prlimit64, 0}}) {
    code.insert(code.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 4),
                             BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
                             BPF_JUMP(BPF_JMP | BPF_JEQ, own, 1, 0), BPF_STMT(BPF_RET, kDenied),
                             BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)});
  }
  deny(SYS_io_uring_setup, kDenied);
  deny(SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS);  // Its flags are out of sight; libc falls back.
  code.insert(code.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 0, 3),
                           BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
                           BPF_JUMP(BPF_JMP | BPF_JSET, CLONE_THREAD, 1, 0),
                           BPF_STMT(BPF_RET, kDenied), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)});
  return code;
}

sigset_t child_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return signals;
}

[[noreturn]] void become(std::vector<std::string> words, int arena, int log, const Rules& rules) {
  const sigset_t signals = child_signal();
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // No player is pinned, so that all are alike.
  for (const char* name : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"}) unsetenv(name);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  dup2(arena, kArenaDescriptor);
  const rlimit none{0, 0}, files{kLargestLog, kLargestLog};
  setrlimit(RLIMIT_CORE, &none);
  std::vector<sock_filter> code = filter_for(rules);
  const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  if (rules.may_fork ||
      (setrlimit(RLIMIT_FSIZE, &files) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)) {
    execvp(arguments[0], arguments.data());
  }
  std::perror(arguments[0]);
  _exit(127);
}

}  // namespace

Child::Child(const std::vector<std::string>& words, const Arena& arena, const Rules& rules)
    : shared_(reinterpret_cast<Call*>(arena.memory)),
      program_(words.front()),
      rules_(rules),
      log_(memfd_create("log", MFD_CLOEXEC)) {
  const sigset_t signals = child_signal();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a player");
  if (pid_ == 0) become(words, arena.descriptor, log_, rules);
}

Child::~Child() {
  if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
  close(log_);
}

// Sanitizers and CUDA reserve terabytes of addresses, so the limit is on what is resident.
void Child::check_memory() {
  int64_t pages = 0, resident = 0;
  std::ifstream("/proc/" + std::to_string(pid_) + "/statm") >> pages >> resident;
  peak_bytes_ = std::max(peak_bytes_, resident * getpagesize());
  if (peak_bytes_ <= rules_.memory_bytes) return;
  kill(pid_, SIGKILL);
  throw Foul{"crashed",
             "it used over " + std::to_string(rules_.memory_bytes >> 20) + " MiB of memory"};
}

int Child::await(double seconds) {
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  const sigset_t signals = child_signal();
  const timespec pause{0, 50'000'000};
  int status = 0;
  while (waitpid(pid_, &status, WNOHANG | WUNTRACED) == 0) {
    if (sigtimedwait(&signals, nullptr, &pause) < 0) check_memory();
    if (Clock::now() < deadline) continue;
    kill(pid_, SIGKILL);
    throw Foul{"hung", "it did not return within " + std::to_string(std::lround(seconds)) + " s"};
  }
  if (!WIFSTOPPED(status)) pid_ = 0;
  return status;
}

void Child::explain(int status, const Trial* trial) {
  if (WIFSIGNALED(status)) {
    const int64_t offset = shared_->faulty_offset;
    const bool is_located = trial != nullptr && offset > 0 && offset < INT64_MAX / 2;
    throw Foul{"crashed", is_located ? "it touched memory " + trial->locate(offset)
                                     : strsignal(WTERMSIG(status))};
  }
  const int code = WEXITSTATUS(status);
  if (code == kNotEmulated) throw Foul{"not checked", "it uses what is not emulated"};
  if (code == kNoDevice && problem().is_cuda) throw Foul{"no device", "the GPU cannot be used"};
  if (code == kBrokeRule) throw Foul{"refused", "it broke a rule"};
  throw Foul{"crashed", "it exited with status " + std::to_string(code)};
}

void Child::await_start() {
  if (const int status = await(kSecondsToStart); !WIFSTOPPED(status)) explain(status, nullptr);
}

void Child::await_exit() {
  if (const int status = await(rules_.seconds); status != 0) explain(status, nullptr);
}

double Child::take(Step step, const Trial& trial) {
  if (waitpid(pid_, nullptr, WNOHANG | WUNTRACED | WCONTINUED) != 0) {
    kill(pid_, SIGKILL);
    throw Foul{"refused", "it ran while it was not being timed"};
  }
  *shared_ = trial.call();
  shared_->step = step;
  const auto start = Clock::now();
  kill(pid_, SIGCONT);
  const int status = await(rules_.seconds);
  const std::chrono::duration<double, std::nano> taken = Clock::now() - start;
  if (!WIFSTOPPED(status)) explain(status, &trial);
  check_memory();
  return taken.count();
}

double Child::processor_ns() const {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid_, &clock) == 0) clock_gettime(clock, &time);
  return 1e9 * time.tv_sec + time.tv_nsec;
}

std::string Child::log() const {
  std::string text(kShownLog, '\0');
  text.resize(std::max<ssize_t>(pread(log_, text.data(), text.size(), 0), 0));
  return text;
}

std::string Child::foreign_code() const {
  std::error_code ignored;
  if (!std::filesystem::equivalent("/proc/" + std::to_string(pid_) + "/exe", program_, ignored))
    return "another program";
  std::ifstream maps("/proc/" + std::to_string(pid_) + "/maps");
  for (std::string line; std::getline(maps, line);) {
    const size_t at = line.rfind("/lib");
    if (at == std::string::npos || line.find('/', at + 1) != std::string::npos) continue;
    for (const char* name : {"blas", "cudnn", "cusparse", "cutensor", "dnnl", "mkl", "torch"}) {
      if (line.find(name, at) != std::string::npos) return line.substr(at + 1);
    }
  }
  return "";
}

}  // namespace harness
