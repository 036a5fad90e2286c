# The lab builds the harness with its Makefile. This gives editors and linters the commands of the
# parts that need no task.
add_library(kernel_harness OBJECT EXCLUDE_FROM_ALL harness/child.cpp harness/cpu.cpp
  harness/emulator.cpp harness/player.cpp harness/referee.cpp harness/trial.cpp)
