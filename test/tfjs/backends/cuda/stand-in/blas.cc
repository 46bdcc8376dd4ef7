#include "cublas_v2.h"

struct Blas {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
};

const char* cublasGetStatusString(cublasStatus_t) { return "an unsupported value was passed"; }

cublasStatus_t cublasCreate(cublasHandle_t* blas) {
  *blas = new Blas;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t blas) {
  delete blas;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t blas, cudaStream_t stream) {
  blas->stream = stream;
  blas->has_workspace = false;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t blas, void* memory, size_t bytes) {
  blas->has_workspace = stand_in::IsDeviceMemory(memory, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t blas, cublasMath_t mode) {
  blas->mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

// Column-major, with cuBLAS's conditions on the leading dimensions. It also insists on the set-up
// that the backend relies on: a workspace, and no reduced precision.
template <typename T>
cublasStatus_t Gemm(cublasHandle_t blas, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                    int n, int k, const T* alpha, const T* a, int lda, long long stride_a,
                    const T* b, int ldb, long long stride_b, const T* beta, T* c, int ldc,
                    long long stride_c, int batch) {
  const auto fits = [batch](const T* data, cublasOperation_t op, int rows, int columns,
                            long long leading, long long stride) {
    if (op == CUBLAS_OP_T) std::swap(rows, columns);
    const size_t reach = (batch - 1) * stride + (columns - 1) * leading + rows;
    return rows > 0 && columns > 0 && leading >= rows && stride >= 0 &&
           stand_in::IsDeviceMemory(data, reach * sizeof(T));
  };
  if (!blas->has_workspace || blas->mode != CUBLAS_PEDANTIC_MATH || *alpha != 1 || *beta != 0 ||
      !fits(a, op_a, m, k, lda, stride_a) || !fits(b, op_b, k, n, ldb, stride_b) ||
      !fits(c, CUBLAS_OP_N, m, n, ldc, stride_c)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const auto at = [](const T* data, cublasOperation_t op, long leading, long row, long column) {
    return op == CUBLAS_OP_N ? data[column * leading + row] : data[row * leading + column];
  };
  const cudaError_t status = stand_in::Enqueue(blas->stream, [=] {
    for (long item = 0; item < batch; ++item) {
      for (long column = 0; column < n; ++column) {
        for (long row = 0; row < m; ++row) {
          T sum = 0;
          for (long i = 0; i < k; ++i) {
            sum += at(a + item * stride_a, op_a, lda, row, i) *
                   at(b + item * stride_b, op_b, ldb, i, column);
          }
          c[item * stride_c + column * ldc + row] = sum;
        }
      }
    }
  });
  return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

template decltype(Gemm<float>) Gemm<float>;
template decltype(Gemm<double>) Gemm<double>;
