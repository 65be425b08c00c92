// A library call reads and writes exactly its operands. Each function is one bug, which FIXED fixes.
//@ options: -lcublas -lcublasLt
//@ stderr: `cublasSgemm` reads `A` past the end of a device allocation of 4096 bytes
//@ stderr: `A` is a column-major 16 × 64 matrix with a leading dimension of 64
//@ stderr: 16 of the 256 elements of `B`, first row 0, column 15
//@ stderr: `cublasSgemmStridedBatched` writes `C` of item 4 of the batch
//@ stderr: `cublasScopy` writes device memory while kernel `fill` may still be writing it
//@ stderr: the host reads managed memory while `cublasScopy` may still be writing it
#include <cublasLt.h>
#include <cublas_v2.h>

#include <cstdio>

#include "support/fix.h"

constexpr int N = 16;
constexpr cublasOperation_t AS_IS = CUBLAS_OP_N;
const float one = 1, zero = 0;
cublasHandle_t blas;
float host[4 * N * N];

struct Floats {
    float* data;
    explicit Floats(int count, int written = -1) {
        cudaMalloc(&data, count * sizeof(float));
        cudaMemset(data, 0, (written < 0 ? count : written) * sizeof(float));
    }
    ~Floats() { cudaFree(data); }
    operator float*() const { return data; }
};

__global__ void fill(float* out) { out[threadIdx.x] = threadIdx.x; }

__global__ void fill_lower_triangle(float* out) {
    if (threadIdx.x > blockIdx.x) out[blockIdx.x * N + threadIdx.x] = 1;
}

void leading_dimension_of_a_row_major_matrix() {
    Floats a(N * 64), b(64 * N), c(N * N, 0);
    cublasSgemm(blas, AS_IS, AS_IS, N, N, 64, &one, a, PICK(64, N), b, 64, &zero, c, N);  //~ error: out-of-bounds
    cudaMemcpy(host, c, N * N * sizeof(float), cudaMemcpyDeviceToHost);
}

void leading_dimension_too_small() {
    Floats a(N * N), c(N * N);
    cublasSgemm(blas, AS_IS, AS_IS, N, N, 4, &one, a, PICK(4, N), a, 4, &zero, c, N);  //~ error: api-error
}

void input_partly_written() {
    Floats a(N * N), b(N * N, PICK(N * N - N, N * N)), c(N * N, 0);
    cublasSgemm(blas, AS_IS, AS_IS, N, N, N, &one, a, N, b, N, &zero, c, N);  //~ error: uninitialized-read
    cudaMemcpy(host, c, N * N * sizeof(float), cudaMemcpyDeviceToHost);
}

void sum_into_unwritten_output() {
    Floats a(N * N), c(N * N, 0);
    cublasSgemm(blas, AS_IS, AS_IS, N, N, N, &one, a, N, a, N, PICK(&one, &zero), c, N);  //~ error: uninitialized-read
}

void untouched_managed_input() {
    float *x, norm;
    cudaMallocManaged(&x, N * sizeof(float));
    FIX(for (int i = 0; i < N; i++) x[i] = i);
    cublasSnrm2(blas, N, x, 1, &norm);  //~ error: uninitialized-read
    cudaFree(x);
}

void other_triangle() {
    Floats a(N * N, 0), x(N);
    fill_lower_triangle<<<N, N>>>(a);
    const auto fill = PICK(CUBLAS_FILL_MODE_UPPER, CUBLAS_FILL_MODE_LOWER);
    cublasStrsv(blas, fill, AS_IS, CUBLAS_DIAG_UNIT, N, a, N, x, 1);  //~ error: uninitialized-read
}

void only_a_triangle_is_written() {
    Floats a(N * N), c(N * N, PICK(0, N * N));
    cublasSsyrk(blas, CUBLAS_FILL_MODE_LOWER, AS_IS, N, N, &one, a, N, &zero, c, N);
    cublasGetMatrix(N, N, sizeof(float), c, N, host, N);  //~ warning: unwritten-output
}

void width_for_pitch() {
    float *a, sum[N];
    size_t pitch;
    Floats x(N), y(N);
    cudaMallocPitch(&a, &pitch, N * sizeof(float), N), cudaMemset(a, 0, pitch * N);
    cublasSgemv(blas, AS_IS, N, N, &one, a, PICK(N, pitch / sizeof(float)), x, 1, &zero, y, 1);  //~ error: pitch-padding
    cublasGetVector(N, sizeof(float), y, 1, sum, 1), cudaFree(a);
}

void batch_too_long() {
    Floats a(N * N), c(4 * N * N);
    cublasSgemmStridedBatched(blas, AS_IS, AS_IS, N, N, N, &one, a, N, 0, a, N, 0, &zero, c, N, N * N, PICK(5, 4));  //~ error: out-of-bounds
}

void absurd_length_beside_an_increment_of_zero() {
    Floats x(1), y(N);
    cublasSaxpy_64(blas, PICK(1LL << 50, N), &one, x, 0, y, 1);  //~ error: out-of-bounds
    cublasScopy_64(blas, PICK(1LL << 50, N), x, 0, y, 1);  //~ error: out-of-bounds
}

void pointers_on_the_host() {
    Floats a(N * N), c(N * N);
    float *pointers[] = {a, c}, **on_device;
    cudaMalloc(&on_device, sizeof pointers), cudaMemcpy(on_device, pointers, sizeof pointers, cudaMemcpyHostToDevice);
    float** list = PICK(pointers, on_device);
    cublasSgemmBatched(blas, AS_IS, AS_IS, N, N, N, &one, list, N, list, N, &zero, list + 1, N, 1);  //~ error: wrong-space
    cudaFree(on_device);
}

void scalar_on_the_device() {
    Floats x(N), factor(1);
    FIX(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    cublasSscal(blas, N, factor, x, 1);  //~ error: wrong-space
    cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST);
}

void freed_input() {
    Floats y(N);
    float* x = PICK(Floats(N).data, y.data);
    cublasSaxpy(blas, N, &one, x, 1, y, 1);  //~ error: use-after-free
}

void handle_left_in_the_default_stream() {
    Floats x(N), source(N);
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaDeviceSynchronize();
    fill<<<1, N, 0, stream>>>(x);
    FIX(cublasSetStream(blas, stream));
    cublasScopy(blas, N, source, 1, x, 1);  //~ error: missing-sync
    cublasSetStream(blas, nullptr), cudaStreamDestroy(stream);
}

void result_read_early() {
    Floats x(N);
    float* y;
    cudaMallocManaged(&y, N * sizeof(float));
    cublasScopy(blas, N, x, 1, y, 1);  //~ error: missing-sync
    // A result for the host is a wait.
    FIX(cublasSasum(blas, N, x, 1, host));
    host[0] = y[0];
    cudaFree(y);
}

void bias_too_short() {
    Floats a(N * N), d(N * N, 0), bias(PICK(N / 2, N));
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layout;
    const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_GELU_BIAS;
    cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F), cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, N, N, N);
    cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue);
    cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias.data, sizeof bias.data);
    const auto lt = cublasLtHandle_t(blas);
    cublasLtMatmul(lt, operation, &one, a, layout, a, layout, &zero, d, layout, d, layout, nullptr, nullptr, 0, 0);  //~ error: out-of-bounds
    cublasLtMatmulDescDestroy(operation), cublasLtMatrixLayoutDestroy(layout);
}

int main() {
    cublasCreate(&blas);
    leading_dimension_of_a_row_major_matrix(), leading_dimension_too_small(), input_partly_written();
    sum_into_unwritten_output(), untouched_managed_input(), other_triangle(), only_a_triangle_is_written();
    width_for_pitch(), batch_too_long(), pointers_on_the_host(), scalar_on_the_device(), freed_input();
    handle_left_in_the_default_stream(), result_read_early(), bias_too_short();
    absurd_length_beside_an_increment_of_zero();
    cublasDestroy(blas);
    puts("OK");
}
