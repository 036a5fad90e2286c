tokenyard_library(kernel PUBLIC tokenyard_lab PRIVATE tokenyard_sandbox)
set(kernels ${PROJECT_SOURCE_DIR}/kernels)
tokenyard_embed(tokenyard_kernel kernel_tasks ${kernels}/tasks/*.toml)
tokenyard_embed(tokenyard_kernel kernel_guides ${kernels}/guides/*.txt)
tokenyard_embed(tokenyard_kernel cpu_kernels ${kernels}/cpu/*.cpp)
tokenyard_embed(tokenyard_kernel cuda_kernels ${kernels}/cuda/*.cu)
tokenyard_embed(tokenyard_kernel kernel_harness "${kernels}/harness/*.*;${kernels}/harness/Makefile"
  WHOLE_NAMES)
add_subdirectory(${kernels} kernels)
