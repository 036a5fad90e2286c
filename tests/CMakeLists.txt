find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)
include(GoogleTest)

include_directories(.)
link_libraries(GTest::gmock ZLIB::ZLIB)
set_source_files_properties(support/support.cpp fuzz/target.cpp PROPERTIES
  COMPILE_DEFINITIONS TOKENYARD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()

if(TOKENYARD_FUZZ)
  list(FILTER sources INCLUDE REGEX "/fuzz/[^/]*$|/support\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
  add_executable(fuzz ${sources})
  target_link_libraries(fuzz PRIVATE tokenyard_calibrate tokenyard_design tokenyard_evolve
    tokenyard_gateway tokenyard_kernel tokenyard_report)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer -fuse-ld=lld)
  return()
endif()

# One program, since linking under sanitizers is slow. The command line is tested from Python.
add_executable(unit_tests ${sources})
set_target_properties(unit_tests PROPERTIES UNITY_BUILD_MODE GROUP)
target_link_libraries(unit_tests PRIVATE tokenyard_gateway tokenyard_onnx tokenyard_report
  tokenyard_wire ep_rows GTest::gtest_main)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
