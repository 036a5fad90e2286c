find_package(GTest REQUIRED)
include(GoogleTest)

# One program, since linking under sanitizers is slow. The command line is tested from Python.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_executable(unit_tests ${sources})
target_include_directories(unit_tests PRIVATE .)
target_link_libraries(unit_tests PRIVATE tokenyard_onnx tokenyard_report GTest::gmock GTest::gtest_main)
set_source_files_properties(support/support.cpp PROPERTIES
  COMPILE_DEFINITIONS TOKENYARD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
