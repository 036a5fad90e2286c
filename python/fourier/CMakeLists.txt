tokenyard_runtime_module(_fourier module.cpp)
target_link_libraries(_fourier PRIVATE fourier)
