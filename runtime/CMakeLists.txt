# The MoE machinery. Alone it needs only a compiler: Highway, MPI, CUDA and NCCL each add to it if found.
find_package(Threads REQUIRED)
find_package(hwy CONFIG QUIET)
if(TOKENYARD_COMMAND)
  tokenyard_need(hwy_FOUND libhwy-dev)
endif()
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)

if(TOKENYARD_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(TOKENYARD_CUDA AND CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "The GPUs to compile for, from 80 on")
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
  enable_language(CUDA)
  # CMake knows of this from 3.25.2 on.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  find_package(CUDAToolkit REQUIRED)
  find_path(NCCL_INCLUDE_DIR nccl_device/gin.h HINTS $ENV{NCCL_HOME}/include ${CUDAToolkit_INCLUDE_DIRS})
  find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${NCCL_INCLUDE_DIR}/../lib
    ${CUDAToolkit_LIBRARY_DIR})
endif()

# The libraries find each other, and the programs find them, in one folder.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
include(GNUInstallDirs)
if(SKBUILD)
  set(runtime_libraries tokenyard/lib)
  set(runtime_programs tokenyard/lib)
  set(CMAKE_INSTALL_RPATH $ORIGIN)
else()
  set(runtime_libraries ${CMAKE_INSTALL_LIBDIR})
  set(runtime_programs ${CMAKE_INSTALL_BINDIR})
  set(CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
endif()

# Builds all that is installed from this folder.
add_custom_target(runtime)

function(tokenyard_runtime_part target)
  add_dependencies(runtime ${target})
  install(TARGETS ${target} LIBRARY DESTINATION ${runtime_libraries}
    RUNTIME DESTINATION ${runtime_programs})
endfunction()

# For moe/cpu/threads.h. ThreadSanitizer cannot see OpenMP's barriers.
find_package(OpenMP QUIET COMPONENTS CXX)
add_library(runtime_threads INTERFACE)
if(OpenMP_CXX_FOUND AND NOT TOKENYARD_SANITIZE_THREADS)
  target_link_libraries(runtime_threads INTERFACE OpenMP::OpenMP_CXX)
endif()

add_subdirectory(ep)
add_subdirectory(moe)
add_subdirectory(fourier)
add_subdirectory(probe)
