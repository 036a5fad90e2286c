add_library(moe_groups STATIC groups.cpp)
target_link_libraries(moe_groups PUBLIC ep_common)

add_library(moe STATIC cpu/bandwidth.cpp cpu/experts.cpp cpu/plain.cpp dwdp/host_transport.cpp
  dwdp/shares.cpp dwdp/slots.cpp)
target_link_libraries(moe PUBLIC moe_groups ep_system tokenyard_ep PRIVATE runtime_threads)
if(hwy_FOUND)
  target_sources(moe PRIVATE cpu/simd.cpp)
  target_link_libraries(moe PUBLIC hwy::hwy)
  # It includes itself.
  set_source_files_properties(cpu/simd.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
else()
  target_sources(moe PRIVATE cpu/simd_none.cpp)
endif()

# The grouped product came with 12.5. NVIDIA's compiler wheels have no cuBLAS.
if(TARGET CUDA::cublas AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.5)
  add_library(tokenyard_moe_cuda MODULE cuda/experts.cpp cuda/rows.cu cuda/transport.cpp
    ../ep/nccl/memory.cpp)
  target_link_libraries(tokenyard_moe_cuda PRIVATE moe_groups ep_system CUDA::cublas
    CUDA::cudart_static)
  target_compile_options(tokenyard_moe_cuda PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
  tokenyard_runtime_part(tokenyard_moe_cuda)
endif()

if(NOT SKBUILD)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/moe tests)
endif()
