# The programs behind `tokenyard bench device`. The command embeds python/.
add_library(probe OBJECT main.cpp)
target_link_libraries(probe PRIVATE ep_headers)

add_executable(tokenyard-bench-device cpu.cpp)
target_link_libraries(tokenyard-bench-device PRIVATE probe moe runtime_threads)
tokenyard_runtime_part(tokenyard-bench-device)
add_custom_target(probes DEPENDS tokenyard-bench-device)

if(TARGET CUDA::cublasLt)
  add_executable(tokenyard-bench-device-cuda cuda.cpp cuda_kernels.cu)
  target_link_libraries(tokenyard-bench-device-cuda PRIVATE probe ep_headers CUDA::cublasLt
    CUDA::cudart_static)
  tokenyard_runtime_part(tokenyard-bench-device-cuda)
  add_dependencies(probes tokenyard-bench-device-cuda)
endif()
