// The ways in which real sources mix host and device code. `everything` launches each kind once.
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <cooperative_groups.h>
#include <vector>

namespace cg = cooperative_groups;

#ifdef __CUDACC__
#define INLINED __device__ __forceinline__
#else
#error "nvcc only"
#endif
#define CHECK_INPUT(x) TORCH_CHECK(x.is_cuda(), #x " must be on the GPU {")
#define LAUNCH_SCALE(FACTOR) \
    scale<FACTOR, Mode::Plus><<<blocks, THREADS, 0, stream>>>(out, n)

constexpr int THREADS = 1 << 7;
enum class Mode { Plus, Minus };
__constant__ float weights[2];
static int calls = 0;

struct __align__(8) Pair {
    float first, second;
    __device__ float sum() const { return __fadd_rn(first, second); }
};

__host__ __device__ int blocks_for(int n) { return (n + THREADS - 1) / THREADS; }
INLINED int index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ float clipped(float x) { return fminf(x, FLT_MAX); }

template <typename scalar_t>
__global__ void widen(const scalar_t* __restrict__ in, float* out, const __grid_constant__ int n) {
    if (index() < n) out[index()] = static_cast<float>(in[index()]);
}

template __global__ void widen<float>(const float*, float*, const __grid_constant__ int);

template <int FACTOR, Mode MODE = Mode::Minus>
static __global__ void __launch_bounds__(THREADS) scale(float* x, int n) {
    if (index() < n) x[index()] *= MODE == Mode::Plus ? FACTOR : -FACTOR;
}

void between_kernels(float* x) {
    widen<<<1, 1>>>((short*)x, x, 0);
    widen<<<1, 1>>>((int*)x, x, 0);
}

namespace {
__global__ void shift(float* x, Pair by, int n) {
    extern __shared__ float staged[];
    staged[threadIdx.x] = by.sum();
    cg::this_thread_block().sync();
#pragma unroll
    for (int i = 0; i < 2; ++i)
        if (index() < n) x[index()] = clipped(x[index()] + staged[0] * weights[i]);
}
}  // namespace

__global__ void halve(torch::PackedTensorAccessor32<float, 1, torch::RestrictPtrTraits> x) {
    if (index() < x.size(0) && blocks_for(x.size(0)) > 0) x[index()] /= 2;
}

extern "C" __global__ void increment(float* x, int n) {
    if (index() < n) x[index()] += 1;
}

// A host function may share a kernel's name, and a comment may hold ±.
int scale(int n) { return n; }

torch::Tensor everything(torch::Tensor x) {
    CHECK_INPUT(x);
    const c10::cuda::CUDAGuard guard(x.device());
    auto stream = at::cuda::getCurrentCUDAStream();
    int n = scale(x.numel()), blocks = max(blocks_for(n), 1);
    auto y = torch::empty({n}, x.options().dtype(torch::kFloat32));
    float* out = y.data_ptr<float>();
    ++calls;
    AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "widen", [&] {
        widen<<<blocks, THREADS, 0, stream>>>(x.data_ptr<scalar_t>(), out, n);
    });
    if (n > 0) LAUNCH_SCALE(4);
    else LAUNCH_SCALE(5);
    if (false) scale<7><<<1, 1>>>(out, n);
    std::vector<float> given{1, 2};
    cudaMemcpyToSymbol(weights, given.data(), sizeof(weights));
    cudaFuncSetAttribute(shift, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536);
    shift<<<blocks, THREADS, 65536, stream>>>(out, Pair{1, 1}, n);
    auto through_pointer = halve;
    through_pointer<<<dim3(blocks), THREADS, 0, stream>>>(y.packed_accessor32<float, 1, torch::RestrictPtrTraits>());
    void* arguments[] = {&out, &n};
    cudaLaunchKernel((void*)increment, blocks, THREADS, arguments, 0, stream);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return y;  // (4 x + 6) / 2 + 1
}
