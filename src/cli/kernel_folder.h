#pragma once

#include "cli/command.h"
#include "cli/lab_folder.h"
#include "kernel/subject.h"
#include "lab/bench.h"
#include "report/kernel.h"

namespace tokenyard {

std::vector<FlagGroup> kernel_task_flags();  // What is computed, and where.

// The work on one task. Failures throw Error.
class KernelFolder {
 public:
  explicit KernelFolder(const Settings& settings);

  kernel::KernelSubject& subject() { return subject_; }
  lab::Bench& bench() { return bench_; }

  // Proposes those of --start, or else the task's own.
  void propose_starts();

  // Takes up the journal's candidates, or those of one author. Of those that were measured at other
  // settings, only the best few are measured again.
  void recall(std::string_view author = "");

  // Examines the best of all of the journal's candidates, and writes it, its harness and the
  // reports.
  KernelReport conclude(std::string ending);

 private:
  std::vector<std::string> products() const;

  kernel::KernelSubject subject_;
  std::vector<lab::Proposal> starts_;
  LabFolder folder_;
  lab::Bench bench_;
};

}  // namespace tokenyard
