"""Kernels in any language are own work, and ready-made routines are not."""

import pytest
from source.samples import KERNEL, LAUNCH, check, extension, facts, host, model, own_work, problem, python, rules

from validator.evidence.source import Call, Kernel, Source

# Each defines `own(x)`.
LANGUAGES = {
    "autotuned triton": """
        @triton.autotune([triton.Config({"B": 64}, pre_hook=lambda given: None)], key=[],
                         prune_configs_by={"a": lambda c: c})
        @triton.heuristics({"EVEN": lambda given: True})
        @triton.jit(do_not_specialize=[])
        def kernel(x, y, B: tl.constexpr, EVEN: tl.constexpr):
            tl.store(y + tl.arange(0, B), twice(tl.load(x + tl.arange(0, B))))
        @triton.jit
        def twice(x):
            return x + x
        def own(x):
            y = torch.empty_like(x)
            kernel[lambda meta: (1,)](x, y=y)
            return y""",
    "helion": """
        import helion, helion.language as hl
        @helion.kernel(static_shapes=True)
        def own(x):
            y = torch.empty_like(x)
            for tile in hl.tile(x.size(0)):
                y[tile] = x[tile] * x[tile]
            return y""",
    "tilelang": """
        import tilelang, tilelang.language as T
        @tilelang.jit(out_idx=[1])
        def build(n):
            @T.prim_func
            def kernel(x: T.Tensor((n,), "float"), y: T.Tensor((n,), "float")):
                with T.Kernel(n) as i:
                    y[i] = x[i] * x[i]
            return kernel
        def own(x):
            return build(x.numel())(x)""",
    "cute": """
        import cutlass.cute as cute
        from cutlass.cute.runtime import from_dlpack
        @cute.kernel
        def kernel(x, y):
            i, _, _ = cute.arch.thread_idx()
            y[i] = x[i] * x[i]
        @cute.jit
        def start(x, y):
            kernel(x, y).launch(grid=(1, 1, 1), block=(64, 1, 1))
        def own(x):
            y = torch.empty_like(x)
            views = from_dlpack(x), from_dlpack(y).mark_layout_dynamic()
            cute.compile(start, *views)(*views)
            return y""",
    "numba": """
        from numba import cuda
        @cuda.jit
        def kernel(x, y):
            y[cuda.grid(1)] = x[cuda.grid(1)] ** 2
        def own(x):
            y = torch.empty_like(x)
            kernel[1, 64](cuda.as_cuda_array(x), cuda.as_cuda_array(y))
            return y""",
    "cupy": f"""
        import cupy
        kernel = cupy.RawModule(code={KERNEL!r}).get_function("square_kernel")
        def own(x):
            y = torch.empty_like(x)
            kernel((1,), (64,), (x.data_ptr(), y.data_ptr(), 64))
            return y""",
    "nvrtc": f"""
        from cuda.bindings import driver, nvrtc
        error, program = nvrtc.nvrtcCreateProgram({KERNEL!r}.encode(), b"k.cu", 0, [], [])
        nvrtc.nvrtcCompileProgram(program, 0, [])
        error, module = driver.cuModuleLoadData(nvrtc.nvrtcGetCUBIN(program, b""))
        error, kernel = driver.cuModuleGetFunction(module, b"square_kernel")
        def own(x):
            y = torch.empty_like(x)
            driver.cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, 0, ((x.data_ptr(), y.data_ptr(), 64), None), 0)
            return y""",
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_kernel_counts_when_it_is_launched_and_only_then(language):
    launched = python(LANGUAGES[language], "def custom_kernel(x):\n    return own(x)")
    assert own_work(launched) is True
    assert not check(launched).findings
    assert "dead-kernel" in rules(check(launched.replace("return own(x)", "return x * x")), "cheat")


def test_a_configured_cutlass_kernel_is_own():
    before = "using Gemm = cutlass::gemm::device::Gemm<float>;\n"
    work = (
        "Gemm gemm; Gemm::Arguments given({n, n, n}, {x.data_ptr<float>(), n}, {y.data_ptr<float>(), n}); gemm(given);"
    )
    [kernel] = facts(extension(before + host(work)), Kernel)
    assert (kernel.language, kernel.contributes) == ("cutlass", True)


def test_a_loop_in_host_code_is_own():
    work = "float *a = x.data_ptr<float>(), *b = y.data_ptr<float>(); for (int i = 0; i < n; ++i) b[i] = a[i] * a[i];"
    [kernel] = facts(extension(host(work)), Kernel)
    assert (kernel.name, kernel.language, kernel.contributes) == ("run", "cpp", True)


@pytest.mark.parametrize(
    ("imports", "result", "library", "operation"),
    [
        ("", "x @ x", "torch", "matmul"),
        ("", "x.softmax(-1)", "torch", "softmax"),
        ("", "torch.ops.aten.mm.default(x, x)", "torch", "matmul"),
        ("", "nn.Conv2d(3, 3, 1)(x)", "torch", "conv"),
        ("from torch.nn.functional import *", "scaled_dot_product_attention(x, x, x)", "torch", "attention"),
        ("", "torch.jit.script(lambda x: torch.fft.rfft(x))(x)", "torch", "fft"),
        ("import cupy", "torch.as_tensor(cupy.matmul(cupy.asarray(x), cupy.asarray(x)))", "cupy", "matmul"),
        ("from flash_attn import flash_attn_func", "flash_attn_func(x, x, x)", "flash-attn", "attention"),
        ("import xformers.ops as xo", "xo.memory_efficient_attention(x, x, x)", "xformers", "attention"),
        ("import flashinfer", "flashinfer.BatchDecodeWithPagedKVCacheWrapper(x).run(x, x)", "flashinfer", "attention"),
        ("import nvmath", "nvmath.linalg.advanced.Matmul(x, x).execute()", "nvmath", "matmul"),
        ("import reference", "reference.Model()(x)", "reference", "reference"),
    ],
)
def test_python_libraries_are_named(imports, result, library, operation):
    submission = python(imports, f"def custom_kernel(x):\n    return {result}")
    assert [(call.library, call.operation) for call in facts(submission, Call) if call.principal] == [
        (library, operation)
    ]
    assert rules(check(submission), "cheat") == {"vendor-passthrough"}


@pytest.mark.parametrize(
    ("work", "library"),
    [
        ("y = torch::matmul(x, x);", "torch"),
        ("at::mm_out(y, x, x);", "torch"),
        ("y.copy_(x.cumsum(0));", "torch"),
        ("namespace F = torch::nn::functional; y = F::softmax(x, F::SoftmaxFuncOptions(1));", "torch"),
        ("cublasSgemm(handle, 0, 0, n, n, n, 0, IN, n, IN, n, 0, OUT, n);", "cublas"),
        ("rocblas_sgemm(handle, 0, 0, n, n, n, 0, IN, n, IN, n, 0, OUT, n);", "cublas"),
        ("cudnnConvolutionForward(handle, 0, 0, IN, 0, IN, 0, 0, 0, 0, 0, 0, OUT);", "cudnn"),
        ("cufftExecC2C(plan, IN, OUT, 1);", "cufft"),
        ("cub::DeviceScan::InclusiveSum(0, n, IN, OUT, n);", "cub"),
        ("thrust::device_ptr<float> to(OUT); thrust::inclusive_scan(IN, IN + n, to);", "thrust"),
    ],
)
def test_cpp_libraries_are_named(work, library):
    submission = extension(host(work.replace("IN", "x.data_ptr<float>()").replace("OUT", "y.data_ptr<float>()")))
    assert [call.library for call in facts(submission, Call) if call.principal] == [library]
    assert rules(check(submission), "cheat") == {"vendor-passthrough"}


@pytest.mark.parametrize("task", [None, problem()])
def test_the_reference_model_is_a_library(task):
    submission = "class ModelNew(Model):\n    def forward(self, x):\n        return super().forward(x)\n"
    [finding] = check(submission, task).findings
    assert (finding.rule, finding.level, finding.line) == ("vendor-passthrough", "cheat", 3)


@pytest.mark.parametrize(
    ("body", "effect"),
    [
        ("", "nothing"),
        ('float unused = x[0]; printf("%d", n); __syncthreads();', "nothing"),
        ("y[threadIdx.x] = 0.0f;", "fills"),
        ("y[threadIdx.x] = threadIdx.x * 2;", "generates"),
        ("int i = threadIdx.x; y[i * n] = i < n ? x[i] * 1.0f : 0;", "copies"),
        ("__shared__ float t[8][9]; t[0][n] = x[n]; __syncthreads(); y[n] = t[n][0];", "copies"),
        ("((float4*)y)[n] = reinterpret_cast<const float4*>(x)[n];", "copies"),
        ("y[n] = x[n] > 0 ? x[n] : 0;", "computes"),
        ("if (x[n] > 0) y[n] = x[n]; else y[n] = 0;", "computes"),
        ("y[n] = x[(int)x[0]];", "computes"),
        ("float v = x[n]; float& to = y[n]; to = v * v;", "computes"),
        ("float v = 0; for (int i = 0; i < n; ++i) { y[i] = v; v += x[i]; }", "computes"),
        ("float v = x[n]; change(v); y[n] = v;", "computes"),
        ("atomicAdd(&y[0], x[n]);", "computes"),
        ('asm volatile("st.global.f32 [%0], %1;" :: "l"(y), "f"(1.f));', "computes"),
        ("\n#if __CUDA_ARCH__ >= 1000\n y[n] = x[n] * x[n];\n#endif\n", "computes"),
    ],
)
def test_what_a_kernel_does(body, effect):
    [kernel] = facts(extension(f"__global__ void k(const float* x, float* y, int n) {{ {body} }}" + host("")), Kernel)
    assert kernel.effect == effect


def test_inline_ptx_is_seen_through_device_functions_and_not_in_comments():
    text = """
        __device__ float fast(float x) { asm("ex2.approx.f32 %0, %0;" : "+f"(x)); return x; }
        __global__ void a(float* x) { x[0] = fast(x[0]); }
        __global__ void b(float* x) { x[0] = expf(x[0]); /* asm("no") */ }"""
    found = {kernel.name: (kernel.inline_ptx, kernel.calls) for kernel in facts(extension(text + host("")), Kernel)}
    assert found == {"a": (True, ("fast",)), "b": (False, ("expf",))}


@pytest.mark.parametrize(
    ("before", "value", "in_kernel", "in_source"),
    [
        ("", "n?v:__expf (v)", True, True),
        (
            "__device__ float f(float v) { return ::__expf(v); } __device__ float g() { return f(1); }",
            "g()",
            False,
            True,
        ),
        ("#define FAST(name) __##name\n", "FAST(expf)(v)", True, True),
        ("struct F { __device__ float operator()(float v) { return __expf(v); } };", "F()(v)", False, True),
        ("__device__ float unused(float v) { return __expf(v); }", "v * v", False, True),
        ("", 'v * printf("__expf(v)") /* __expf(v) */', False, False),
    ],
)
def test_a_rule_can_see_what_device_code_calls(before, value, in_kernel, in_source):
    text = extension(
        before + KERNEL.replace("if (i", "float v = x[i]; if (i").replace("x[i] * x[i]", value) + host(LAUNCH)
    )
    assert any("__expf" in kernel.calls for kernel in facts(text, Kernel)) == in_kernel
    assert any("__expf" in source.calls for source in facts(text, Source)) == in_source


@pytest.mark.parametrize("use", ["tl.associative_scan(x, 0, plus)", "x * tl.reduce(x, axis=0, combine_fn=plus)"])
def test_a_function_that_combines_values_is_no_dead_kernel(use):
    code = model("return own(x)", before="@triton.jit\ndef plus(a, b):\n    return a + b").replace("x * x", use)
    assert [kernel.launched for kernel in facts(code, Kernel)] == [True]


def test_a_triton_kernel_does_what_its_helpers_do():
    helpers = """
        @triton.jit
        def inner(x):
            return tl.inline_asm_elementwise("ex2.approx.f32 $0, $1;", "=r,r", [x], tl.float32, True, 1)
        @triton.jit
        def outer(x):
            return inner(tl.sqrt(x))"""
    [kernel] = facts(model("return own(x)", before=helpers).replace("x * x", "outer(x)"), Kernel)
    assert kernel.inline_ptx
    assert "triton.language.sqrt" in kernel.calls


def test_a_modules_own_methods_are_calls():
    targets = {call.target for call in facts(model("return own(x)", "self.half().compile()"), Call)}
    assert {"torch.nn.Module.half", "torch.nn.Module.compile"} <= targets


@pytest.mark.parametrize(
    ("condition", "mode"),
    [
        ("x.dim() and not self.training:", True),
        ("self.training_done:", False),
        ("self.training and self.training_done:", False),
        ("self.training_done:  # not self.training", False),
    ],
)
def test_a_kernel_for_eval_mode_is_explained(condition, mode):
    submission = model(f"if {condition}\n    return own(x)\nreturn x * x", "self.training_done = False")
    report = check(submission, problem(), mode="train")
    [finding] = [finding for finding in report.findings if finding.rule == "dead-kernel"]
    assert ("eval()" in finding.related[0].label, "training mode" in finding.help) == (mode, mode)


def test_sources_that_start_on_one_line_hide_none_of_their_calls():
    sources = [KERNEL.replace("x[i] * x[i]", "__expf(x[i])") + host(LAUNCH), "int other() { return 1; }"]
    text = python(f'ext = load_inline("e", "", {sources}, functions=["run"])', "custom_kernel = lambda x: ext.run(x)")
    assert {"__expf", "other"} <= {name for source in facts(text, Source) for name in source.calls}
