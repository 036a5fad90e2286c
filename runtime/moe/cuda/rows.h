// The kernels round the two grouped products. A row is a place in the order of Groups.
#pragma once

#include <cuda_runtime.h>

#include "moe/experts.h"

namespace tokenyard::moe {

// Rows on a GPU. Each begins at a multiple of 16 bytes, as cuBLAS wants.
struct DeviceRows {
  std::byte* data;
  int stride;  // In values.
};

struct RowSource {
  const std::byte* up_bias;
  const std::byte* down_bias;
  int token;
};

// All in device memory.
struct RowsCall {
  Form form;
  Batch batch;
  int rows;
  const RowSource* sources;
  const int* row_of_choice;  // -1 for none.
  DeviceRows outer;          // Tokens, and later the second product.
  DeviceRows projected;
  DeviceRows inner;
};

void gather_rows(const RowsCall& call, cudaStream_t stream);
void gate_rows(const RowsCall& call, cudaStream_t stream);
void sum_rows(const RowsCall& call, cudaStream_t stream);

}  // namespace tokenyard::moe
