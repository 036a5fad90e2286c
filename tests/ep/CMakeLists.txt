# The suite, once for each kind of device. pytest and ./dev gpu run it.
add_library(suite_harness OBJECT EXCLUDE_FROM_ALL suite/main.cpp)
target_include_directories(suite_harness PRIVATE ..)
target_link_libraries(suite_harness PRIVATE ep_headers)

file(GLOB cases CONFIGURE_DEPENDS suite/*.cpp)
list(FILTER cases EXCLUDE REGEX "/main\\.cpp$")
add_library(ep_cases OBJECT EXCLUDE_FROM_ALL ${cases})
target_include_directories(ep_cases PRIVATE ..)
target_link_libraries(ep_cases PRIVATE ep_headers)

add_custom_target(runtime_tests DEPENDS runtime)
function(suite_program name cases device)
  add_executable(${name} EXCLUDE_FROM_ALL)
  target_link_libraries(${name} PRIVATE suite_harness ${cases} ${device})
  add_dependencies(runtime_tests ${name})
endfunction()

suite_program(ep_suite ep_cases ep_on_cpu)
if(TARGET ep_on_cuda)
  suite_program(ep_suite_cuda ep_cases ep_on_cuda)
endif()

# The CUDA back end's own source over an emulated runtime, as a plug-in in a folder of its own. The
# sanitizers cannot follow its fibers.
find_package(Boost QUIET CONFIG COMPONENTS context)
if(TARGET Boost::context AND NOT TOKENYARD_SANITIZE AND NOT TOKENYARD_SANITIZE_THREADS)
  set(ep ${PROJECT_SOURCE_DIR}/runtime/ep)
  add_library(ep_emulated SHARED EXCLUDE_FROM_ALL emulated/fibers.cpp emulated/kernels.cpp
    emulated/runtime.cpp ${ep}/nccl/engine.cpp ${ep}/nccl/memory.cpp ${ep}/nccl/pointers.cpp)
  set_target_properties(ep_emulated PROPERTIES OUTPUT_NAME tokenyard_ep_cuda
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/emulated)
  target_include_directories(ep_emulated PUBLIC emulated)
  # Kernels read rows as vectors.
  target_compile_options(ep_emulated PRIVATE -fno-strict-aliasing)
  target_link_libraries(ep_emulated PRIVATE ep_common Boost::context)

  add_library(ep_on_emulator STATIC EXCLUDE_FROM_ALL ${ep}/client/cuda.cpp ${ep}/client/ranks.cpp)
  target_link_libraries(ep_on_emulator PUBLIC ep_common ep_emulated tokenyard_ep)

  suite_program(ep_suite_emulated ep_cases ep_on_emulator)
endif()
