// The readers of a kernel's task, of its constants, and of what tools say of it.

#include "fuzz/target.h"
#include "kernel/diagnostics.h"
#include "kernel/harness.h"
#include "kernel/knobs.h"

namespace tokenyard {
namespace {

void fuzz_task(std::string_view bytes, const TempDir& dir) {
  Settings flags;
  flags.set("task", {{dir.write("task.toml", bytes)}, "task"});
  const kernel::Task task = kernel::load_task(flags);
  TY_CHECK(task.bytes_at(task.shape) > 0 && task.arrays.back().draw.empty());
  TY_CHECK(kernel::harness_for(task, "").contains("task.cpp"));
}

void fuzz_kernel_text(std::string_view bytes, const TempDir& /*dir*/) {
  const std::string text(bytes);
  kernel::resources_in(kernel::errors_in(text));
  kernel::essence_of_log(text);
  kernel::library_in(text);
  kernel::unemulated_in(text);
  const std::vector<kernel::Choice> choices = kernel::choices_in(text);
  if (choices.empty()) throw Error("it has no constants", "add one");
  const std::string changed = kernel::text_of({text, {{choices[0].name, 7}}});
  TY_CHECK(kernel::choices_in(changed).size() == choices.size());
  TY_CHECK(kernel::choices_in(changed)[0].value == 7);
}

const FuzzRegistration kTask({"kernel_task", fuzz_task, {"src/kernel/task.cpp"}, [] {
                                return checkout_files({"kernels/tasks/moe.toml",
                                                       "kernels/tasks/gemm-skinny.toml",
                                                       "examples/kernel/distances.toml"});
                              }});

const FuzzRegistration kKernelText(
    {"kernel_text", fuzz_kernel_text, {"src/kernel/knobs.cpp", "src/kernel/diagnostics.cpp"}, [] {
       return checkout_files({"examples/kernel/distances.cpp"});
     }});

}  // namespace
}  // namespace tokenyard
