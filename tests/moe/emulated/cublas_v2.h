// The one cuBLAS call that the back end makes, on a CPU, with the checks that its manual lists.
#pragma once

#include <cuda_runtime.h>

#include "ep/protocol/numbers.h"

// NOLINTBEGIN(readability-identifier-naming)
using cublasHandle_t = void*;
enum cublasStatus_t { CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_INVALID_VALUE };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cudaDataType_t { CUDA_R_32F = TY_EP_F32, CUDA_R_16BF = TY_EP_BF16 };
enum cublasComputeType_t { CUBLAS_COMPUTE_32F };

inline cublasStatus_t cublasCreate(cublasHandle_t*) { return CUBLAS_STATUS_SUCCESS; }
inline cublasStatus_t cublasDestroy(cublasHandle_t) { return CUBLAS_STATUS_SUCCESS; }
inline cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t) {
  return CUBLAS_STATUS_SUCCESS;
}
inline const char* cublasGetStatusString(cublasStatus_t) { return "invalid value"; }

// Matrices are by columns. Only groups of one, with an untransposed B, 1 for alpha and 0 for beta.
inline cublasStatus_t cublasGemmGroupedBatchedEx(
    cublasHandle_t, const cublasOperation_t* a_turned, const cublasOperation_t* b_turned,
    const int* m, const int* n, const int* k, const float* alpha, const void* const* a,
    cudaDataType_t type, const int* lda, const void* const* b, cudaDataType_t b_type,
    const int* ldb, const float* beta, void* const* c, cudaDataType_t c_type, const int* ldc,
    int groups, const int* sizes, cublasComputeType_t) {
  for (int g = 0; g < groups; ++g) {
    const bool turned = a_turned[g] == CUBLAS_OP_T;
    const bool is_aligned =
        (reinterpret_cast<uintptr_t>(b[g]) | reinterpret_cast<uintptr_t>(c[g])) % 16 == 0;
    if (sizes[g] != 1 || b_turned[g] != CUBLAS_OP_N || alpha[g] != 1 || beta[g] != 0 ||
        b_type != type || c_type != type || lda[g] < (turned ? k[g] : m[g]) || ldb[g] < k[g] ||
        ldc[g] < m[g] || !is_aligned) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
    tokenyard::ep::with_format(type, [&]<class Format>(Format) {
      const auto at = [](const void* matrix, int row, int column, int leading) {
        return tokenyard::ep::value_at<Format>(static_cast<const std::byte*>(matrix),
                                               row + column * leading);
      };
      for (int cell = 0; cell < m[g] * n[g]; ++cell) {
        const int row = cell % m[g], column = cell / m[g];
        float sum = 0;
        for (int i = 0; i < k[g]; ++i) {
          sum += (turned ? at(a[g], i, row, lda[g]) : at(a[g], row, i, lda[g])) *
                 at(b[g], i, column, ldb[g]);
        }
        static_cast<typename Format::Stored*>(c[g])[row + column * ldc[g]] = Format::narrow(sum);
      }
    });
  }
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
