"""The CUDA driver calls that a run needs. They bypass torch, whose timers a submission can replace.

Importing `cuda.bindings` does not load the driver, so this module is safe in the fork server and without a GPU.
"""

import ctypes
from collections.abc import Callable
from typing import Any

# Imported by name, so that patching `cuda.bindings.driver` has no effect here.
from cuda.bindings.driver import (
    CUdevice_attribute,
    CUevent,
    CUfunction,
    CUfunction_attribute,
    CUipcMem_flags,
    CUipcMemHandle,
    CUlimit,
    CUresult,
    cuCtxGetDevice,
    cuCtxGetLimit,
    cuCtxResetPersistingL2Cache,
    cuCtxSynchronize,
    cuDeviceGetAttribute,
    cuEventCreate,
    cuEventElapsedTime,
    cuEventRecord,
    cuFuncSetAttribute,
    cuGetErrorString,
    cuIpcCloseMemHandle,
    cuIpcGetMemHandle,
    cuIpcOpenMemHandle,
    cuLaunchKernel,
    cuMemAlloc,
    cuMemFree,
    cuMemHostRegister,
    cuMemHostUnregister,
    cuMemsetD8Async,
    cuModuleGetFunction,
    cuModuleLoadData,
)

_IPC_HANDLE_SIZE = 64


class DriverError(RuntimeError):
    pass


def results(function: Any, *arguments: Any) -> list[Any]:
    """Calls a binding, which returns `(status, *results)`. Gives its results, or raises on an error."""
    status, *given = function(*arguments)
    if status != CUresult.CUDA_SUCCESS:
        error = MemoryError if status == CUresult.CUDA_ERROR_OUT_OF_MEMORY else DriverError
        raise error(f"{function.__name__}: {_describe(status)}")
    return list(given)


def checked(function: Any, *arguments: Any) -> Any:
    """The first of a binding's `results`, if it has any."""
    return next(iter(results(function, *arguments)), None)


def _describe(status: CUresult) -> str:
    text: bytes | None = cuGetErrorString(status)[1]
    return text.decode() if text else f"error {int(status)}"


class Driver:
    """Calls the driver in the context that torch has made current."""

    def fault(self) -> str | None:
        """The error that has ended this context, if one has."""
        (status,) = cuCtxSynchronize()
        return None if status == CUresult.CUDA_SUCCESS else _describe(status)

    def synchronize(self) -> None:
        checked(cuCtxSynchronize)

    def event(self) -> CUevent:
        return checked(cuEventCreate, 0)

    def record(self, event: CUevent, stream: int) -> None:
        checked(cuEventRecord, event, stream)

    def seconds(self, start: CUevent, end: CUevent) -> float:
        return float(checked(cuEventElapsedTime, start, end)) / 1e3

    def fill(self, address: int, size: int, byte: int, stream: int) -> None:
        checked(cuMemsetD8Async, address, byte, size, stream)

    def reset_persisting_lines(self) -> None:
        cuCtxResetPersistingL2Cache()  # cards without the feature refuse, and have nothing to reset

    def persisting_limit(self) -> int:
        return int(cuCtxGetLimit(CUlimit.CU_LIMIT_PERSISTING_L2_CACHE_SIZE)[1] or 0)

    def empty_kernels(self, *names: str) -> list[CUfunction]:
        """Kernels that do nothing, and that accept any other kernel's launch configuration."""
        entries = "".join(f".visible .entry {name}() {{ ret; }}\n" for name in names)
        module = checked(cuModuleLoadData, f".version 6.0\n.target sm_50\n.address_size 64\n{entries}\0".encode())
        most_shared = CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
        shared = checked(cuDeviceGetAttribute, most_shared, checked(cuCtxGetDevice))
        kernels = [checked(cuModuleGetFunction, module, name.encode()) for name in names]
        for kernel in kernels:  # older cards refuse these, and do not need them
            cuFuncSetAttribute(kernel, CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
            cuFuncSetAttribute(kernel, CUfunction_attribute.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
        return kernels

    def launch(self, kernel: CUfunction, stream: int) -> None:
        checked(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, stream, 0, 0)

    def allocate(self, size: int) -> int:
        return int(checked(cuMemAlloc, size))

    def free(self, address: int) -> None:
        checked(cuMemFree, address)

    def pin(self, address: int, size: int) -> Callable[[], object]:
        """Makes copies of host memory several times faster, if the driver will. Returns what undoes that."""
        (refused,) = cuMemHostRegister(address, size, 0)
        return lambda: refused or cuMemHostUnregister(address)

    def export(self, address: int) -> bytes:
        # The bindings give no access to a handle's bytes but through its address.
        handle = checked(cuIpcGetMemHandle, address)
        return ctypes.string_at(handle.getPtr(), _IPC_HANDLE_SIZE)

    def open(self, exported: bytes) -> int:
        handle = CUipcMemHandle()
        ctypes.memmove(handle.getPtr(), exported.ljust(_IPC_HANDLE_SIZE), _IPC_HANDLE_SIZE)
        return int(checked(cuIpcOpenMemHandle, handle, int(CUipcMem_flags.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)))

    def close(self, address: int) -> None:
        checked(cuIpcCloseMemHandle, address)
