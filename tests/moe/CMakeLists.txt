# A suite on the harness of tests/ep, once for each kind of device. pytest and ./dev gpu run it.
add_library(moe_cases OBJECT EXCLUDE_FROM_ALL suite/experts.cpp suite/layer.cpp suite/losses.cpp
  suite/records.cpp suite/shares.cpp)
target_include_directories(moe_cases PRIVATE ..)
target_link_libraries(moe_cases PUBLIC moe)
target_compile_definitions(moe_cases PRIVATE $<$<BOOL:${hwy_FOUND}>:TY_HAS_HIGHWAY>)

suite_program(moe_suite moe_cases ep_on_cpu)
if(TARGET tokenyard_moe_cuda)
  suite_program(moe_suite_cuda moe_cases ep_on_cuda)
endif()

if(TARGET ep_emulated)
  set(cuda ${PROJECT_SOURCE_DIR}/runtime/moe/cuda)
  add_library(moe_emulated MODULE EXCLUDE_FROM_ALL emulated/kernels.cpp ${cuda}/experts.cpp
    ${cuda}/transport.cpp ${PROJECT_SOURCE_DIR}/runtime/ep/nccl/memory.cpp)
  set_target_properties(moe_emulated PROPERTIES OUTPUT_NAME tokenyard_moe_cuda
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/emulated)
  target_include_directories(moe_emulated PRIVATE emulated)
  target_link_libraries(moe_emulated PRIVATE moe_groups ep_system ep_emulated)
  suite_program(moe_suite_emulated moe_cases ep_on_emulator)
  add_dependencies(moe_suite_emulated moe_emulated)
endif()
