# A suite on the harness of tests/ep, once for each kind of device. pytest and ./dev gpu run it.
add_library(fourier_cases OBJECT EXCLUDE_FROM_ALL suite/mix.cpp)
target_include_directories(fourier_cases PRIVATE ..)
target_link_libraries(fourier_cases PUBLIC fourier)

suite_program(fourier_suite fourier_cases ep_on_cpu)
if(TARGET tokenyard_fourier_cuda)
  suite_program(fourier_suite_cuda fourier_cases ep_on_cuda)
endif()

if(TARGET ep_emulated)
  add_library(fourier_emulated MODULE EXCLUDE_FROM_ALL suite/emulated_kernels.cpp
    ${PROJECT_SOURCE_DIR}/runtime/ep/nccl/memory.cpp)
  set_target_properties(fourier_emulated PROPERTIES OUTPUT_NAME tokenyard_fourier_cuda
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/emulated)
  target_link_libraries(fourier_emulated PRIVATE ep_common ep_emulated)
  suite_program(fourier_suite_emulated fourier_cases ep_on_emulator)
  add_dependencies(fourier_suite_emulated fourier_emulated)
endif()
