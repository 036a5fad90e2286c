#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/scratch_folder.h"
#include "kernel/diagnostics.h"
#include "kernel/harness.h"
#include "kernel/machine.h"

namespace tokenyard::kernel {

// What the referee found of a kernel, or of a peer.
struct Finding {
  bool is_right() const { return verdict == "right"; }

  std::string name;     // Of a peer, or "start".
  std::string verdict;  // right, wrong, crashed, hung, refused, not built or not checked
  std::string reason;
  std::string log;
  double ms = 0;  // The median; 0 if it was not timed.
  int64_t calls = 0;
  double error = 0;
  double share_checked = 0;
  double busy_threads = 0;
  int64_t peak_bytes = 0;
};

struct Examination {
  Finding kernel;
  std::vector<Finding> others;  // The yardstick, or the peers: all timed in turns with it.
  std::optional<Resources> resources;
  std::string sanitizer;  // What compute-sanitizer found, or why it did not run.
  std::string library;    // The bytes of a CPU kernel's shared library.
};

// Builds and runs kernels of one task, confined, and one at a time.
class Workshop {
 public:
  // Throws Error if the task's own C++ does not build.
  Workshop(Task task, Machine machine);

  const Task& task() const { return task_; }
  const Machine& machine() const { return machine_; }
  const Files& harness() const { return harness_; }

  // Briefly, beside `yardstick` if it is not empty and works.
  Examination examine(const std::string& source, const std::string& yardstick);

  // At length, with the yardstick and the peers, and on a GPU under compute-sanitizer.
  Examination certify(const std::string& source, const std::string& yardstick);

  // Counters and the compiler's remarks.
  std::string profile(const std::string& source);

 private:
  struct Build {
    std::filesystem::path folder, player;  // No player, if the verdict is in already.
    Examination found;
  };

  void prepare();
  Examination compete(const Build& made, const std::string& yardstick,
                      std::vector<std::string> words, Machine::Access access);
  void sanitize(const Build& made, Examination& found) const;
  Build build(const std::string& source);
  const Build& built(const std::string& source);
  std::optional<std::string> make(const std::filesystem::path& out, const std::string& goal,
                                  std::string* output = nullptr) const;
  std::vector<Finding> referee(const std::vector<std::string>& words, Machine::Access access) const;
  std::string under(const Build& made, std::vector<std::string> tool, const char* timing,
                    bool* passed) const;

  Task task_;
  Machine machine_;
  Files harness_;
  ScratchFolder scratch_;
  std::filesystem::path home_;           // The harness's folder.
  std::map<std::string, Build> builds_;  // By source.
  bool is_prepared_ = false;
};

}  // namespace tokenyard::kernel
