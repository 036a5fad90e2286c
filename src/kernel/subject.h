#pragma once

#include <mutex>

#include "kernel/workshop.h"
#include "lab/subject.h"

namespace tokenyard::kernel {

// The loss of a kernel that builds but cannot be checked here. It ranks below all that are right.
inline constexpr double kUnchecked = 1e30;

// Kernels of one task. A timed one's loss is its time, as a multiple of the yardstick's in the same
// run if there is one. On the emulator, where nothing is timed, it is the bytes that it spills.
class KernelSubject final : public lab::Subject {
 public:
  KernelSubject(Task task, Machine machine);

  std::string brief() const override;
  std::string interface() const override;
  std::vector<std::string> queries() const override { return {"profile"}; }
  std::string fingerprint() const override;
  std::vector<lab::Knob> knobs(const std::string& source) override;
  std::string query(const lab::Artifact& artifact, std::string_view name) override;
  lab::Artifact as_read(const lab::Artifact& artifact) const override;
  lab::Result measure(const lab::Artifact& artifact, int threads) override;

  Examination certify(const lab::Artifact& artifact);

  bool is_yardstick(const lab::Artifact& artifact) const {
    return artifact == lab::Artifact{yardstick_};
  }

  std::vector<std::string> advice() const;  // For the task's class, in the order to follow it.
  std::vector<std::string> usual_starts() const;     // The task's own that suit this machine.
  std::string start(const std::string& name) const;  // A shipped kernel, or a file. Throws Error.

  const Task& task() const { return workshop_.task(); }
  const Machine& machine() const { return workshop_.machine(); }
  const Files& harness() const { return workshop_.harness(); }

 private:
  std::mutex mutex_;  // Two kernels at once would slow each other.
  Workshop workshop_;
  std::string yardstick_;
  bool yardstick_fails_ = false;
};

// The reason and the log of one that is not right.
std::string fault_of(const Finding& finding);

}  // namespace tokenyard::kernel
