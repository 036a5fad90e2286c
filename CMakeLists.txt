cmake_minimum_required(VERSION 3.22)
project(tokenyard VERSION 0.1.0 LANGUAGES C CXX)

option(TOKENYARD_COMMAND "Build the command; without it, only runtime/ is built" ON)
option(TOKENYARD_CUDA "Build the CUDA back ends if there is a CUDA toolkit" ON)
option(TOKENYARD_TESTS "Build the tests" OFF)
option(TOKENYARD_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(TOKENYARD_FUZZ "Build for libFuzzer; needs clang and the two options above" OFF)
option(TOKENYARD_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(TOKENYARD_PYTHON "Build the Python module" OFF)
option(TOKENYARD_BUNDLE "Put the command's libraries and their licences into the wheel" OFF)

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

if(NOT TOKENYARD_FUZZ)
  add_subdirectory(runtime)
endif()
if(NOT TOKENYARD_COMMAND)
  if(TOKENYARD_PYTHON)
    add_subdirectory(python)
  endif()
  tokenyard_check_needs()
  include(cmake/install.cmake)
  return()
endif()

# In dependency order: a folder includes only those before it.
set(folders base io model onnx hardware workload metrics cost sandbox policy scale lab http wire
  adapt mediate cluster gateway sim calibrate launch plan design evolve kernel astra vision emulate
  bench report cli main)
foreach(folder IN LISTS folders)
  add_subdirectory(src/${folder})
endforeach()

if(TOKENYARD_PYTHON)
  add_subdirectory(python)
endif()
tokenyard_check_needs()

# A wheel has a layout of its own, in python/CMakeLists.txt.
if(NOT SKBUILD)
  include(cmake/install.cmake)
  add_subdirectory(bench)
endif()

if(TOKENYARD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
