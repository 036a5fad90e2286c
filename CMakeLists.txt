cmake_minimum_required(VERSION 3.22)
project(tokenyard VERSION 0.1.0 LANGUAGES C CXX)

option(TOKENYARD_TESTS "Build the tests" OFF)
option(TOKENYARD_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

include(cmake/toolchain.cmake)
include(cmake/targets.cmake)

# In dependency order: a folder includes only those before it.
set(folders base io model onnx hardware workload metrics cost policy sim calibrate launch plan
  astra report cli main)
foreach(folder IN LISTS folders)
  add_subdirectory(src/${folder})
endforeach()

if(TOKENYARD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
