"""AutoKernel: a function `kernel_fn`, for the problem that `KERNEL_TYPE` names."""

from types import MappingProxyType

from validator.harnesses.autokernel import format
from validator.intake.harness import Builder, Harness


class AutoKernel(Harness):
    formats = (format.FORMAT,)
    entry_points = (format.ENTRY,)
    harness_files = ("kernels/__init__.py", "kernels/cuda/__init__.py", "kernels/cuda/_compile.py")
    checkout_signs = MappingProxyType({'print("AutoKernel Benchmark Harness")': ("kernels", "kernelbench", "models")})
    builders = MappingProxyType(
        {
            "kernels.cuda._compile.compile_cuda": Builder(
                ("cuda_src", "func_name", "cpp_src", "extra_cuda_cflags", "extra_cflags"), format.inline_arguments
            ),
            "kernels.cuda._compile.compile_cuda_with_wrapper": Builder(("cuda_src", "func_name"), suffix="_cuda"),
        }
    )
    results_class = f"{__name__}.results:AutoKernelResults"

    submission = staticmethod(format.submission)
    implied_problem = staticmethod(format.implied_problem)


HARNESS = AutoKernel()
