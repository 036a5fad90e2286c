add_library(ep_headers INTERFACE)
target_include_directories(ep_headers INTERFACE .. ${PROJECT_SOURCE_DIR}/src
  ${PROJECT_SOURCE_DIR}/include)

# What the library and its plug-ins have in common.
add_library(ep_common STATIC config.cpp failure.cpp layout.cpp world.cpp)
target_link_libraries(ep_common PUBLIC ep_headers Threads::Threads)

# And what moe/ uses too.
add_library(ep_system STATIC plugin.cpp shm/windows.cpp tcp/mesh.cpp tcp/reader.cpp tcp/socket.cpp)
target_link_libraries(ep_system PUBLIC ep_common ${CMAKE_DL_LIBS})

add_library(ep_rows STATIC cpu/rows.cpp)
target_link_libraries(ep_rows PUBLIC ep_headers)
if(hwy_FOUND)
  target_sources(ep_rows PRIVATE cpu/simd.cpp)
  target_link_libraries(ep_rows PUBLIC hwy::hwy)
  # It includes itself.
  set_target_properties(ep_rows PROPERTIES UNITY_BUILD OFF)
  set_source_files_properties(cpu/simd.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
else()
  target_sources(ep_rows PRIVATE cpu/simd_none.cpp)
endif()

add_library(tokenyard_ep SHARED api.cpp group.cpp launch.cpp cpu/engine.cpp cpu/fabric.cpp
  tcp/network.cpp tcp/rendezvous.cpp)
add_library(tokenyard::ep ALIAS tokenyard_ep)
set_target_properties(tokenyard_ep PROPERTIES EXPORT_NAME ep)
target_include_directories(tokenyard_ep INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:include>)
target_link_libraries(tokenyard_ep PRIVATE ep_system ep_rows)
add_dependencies(runtime tokenyard_ep)
if(SKBUILD)
  tokenyard_runtime_part(tokenyard_ep)
endif()

if(MPI_CXX_FOUND)
  add_library(tokenyard_ep_mpi MODULE mpi/library.cpp mpi/network.cpp mpi/reader.cpp mpi/world.cpp)
  target_link_libraries(tokenyard_ep_mpi PRIVATE ep_common MPI::MPI_CXX)
  tokenyard_runtime_part(tokenyard_ep_mpi)
endif()

if(CUDAToolkit_FOUND)
  add_library(tokenyard_ep_cuda MODULE nccl/engine.cpp nccl/memory.cpp nccl/pointers.cpp
    nccl/pointer_kernels.cu)
  target_link_libraries(tokenyard_ep_cuda PRIVATE ep_common CUDA::cudart_static)
  # The protocol's helpers are constexpr, and not marked for the device.
  target_compile_options(tokenyard_ep_cuda PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
  if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
    target_sources(tokenyard_ep_cuda PRIVATE nccl/communicator.cpp nccl/gin.cu)
    target_include_directories(tokenyard_ep_cuda SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
    target_compile_definitions(tokenyard_ep_cuda PRIVATE TY_EP_HAS_NCCL)
    target_link_libraries(tokenyard_ep_cuda PRIVATE ${NCCL_LIBRARY})
  endif()
  tokenyard_runtime_part(tokenyard_ep_cuda)
endif()

# Programs on top of ep.h link one of these, and so choose where their arrays are.
add_library(ep_on_cpu STATIC client/cpu.cpp client/ranks.cpp)
target_link_libraries(ep_on_cpu PUBLIC ep_common tokenyard_ep)
if(CUDAToolkit_FOUND)
  add_library(ep_on_cuda STATIC client/cuda.cpp client/ranks.cpp)
  target_link_libraries(ep_on_cuda PUBLIC ep_common tokenyard_ep CUDA::cudart_static)
endif()

add_subdirectory(bench)
if(NOT SKBUILD)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/ep tests)
endif()
