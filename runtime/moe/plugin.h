// CUDA is in a library of its own, beside those of ep/, so that the rest loads without it.
#pragma once

#include "ep/plugin.h"
#include "moe/dwdp/shares.h"
#include "moe/experts.h"

namespace tokenyard::moe {

// Both are for the thread's current GPU.
struct CudaBackEnd {
  std::unique_ptr<Experts> (*make_experts)();
  MakeTransport make_transport;
};

}  // namespace tokenyard::moe

extern "C" TY_EP_API const tokenyard::moe::CudaBackEnd* ty_moe_plugin_cuda();

namespace tokenyard::moe {

// Throws an ep::Failure that says how to get it.
inline const CudaBackEnd& cuda_back_end() {
  void* entry = ep::load_plugin("libtokenyard_moe_cuda.so", "ty_moe_plugin_cuda", "CUDA",
                                "the CUDA toolkit, 12.5 or later, with cuBLAS");
  return *reinterpret_cast<decltype(&ty_moe_plugin_cuda)>(entry)();
}

}  // namespace tokenyard::moe
