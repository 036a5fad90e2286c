# Apart from _ep, since it needs the OpenMP library that PyTorch brings.
tokenyard_runtime_module(_moe module.cpp)
target_link_libraries(_moe PRIVATE moe)
