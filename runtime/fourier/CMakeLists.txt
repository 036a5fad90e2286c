add_library(fourier STATIC cpu.cpp)
target_link_libraries(fourier PUBLIC ep_system tokenyard_ep PRIVATE runtime_threads)
if(hwy_FOUND)
  target_sources(fourier PRIVATE simd.cpp)
  target_link_libraries(fourier PUBLIC hwy::hwy)
  target_compile_definitions(fourier PUBLIC TY_HAS_HIGHWAY)
  # It includes itself.
  set_target_properties(fourier PROPERTIES UNITY_BUILD OFF)
endif()

if(CUDAToolkit_FOUND)
  add_library(tokenyard_fourier_cuda MODULE cuda.cu ../ep/nccl/memory.cpp)
  target_link_libraries(tokenyard_fourier_cuda PRIVATE ep_common CUDA::cudart_static)
  target_compile_options(tokenyard_fourier_cuda PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
  tokenyard_runtime_part(tokenyard_fourier_cuda)
endif()

if(NOT SKBUILD)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/fourier tests)
endif()
