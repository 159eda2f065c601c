"""Finds the cubin, the source and the variables behind each kernel that a call launches."""

import ctypes
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress

from cuda.bindings import driver as cuda
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from validator.run.driver import DriverError, checked, results
from validator.run.recorder.cupti import ApiCall, Cupti, read
from validator.run.recorder.sources import Sources
from validator.run.recording import Kernel, Module, Source, Span, Unrecordable, Variable

_LOADS = r"cuModuleLoadData(Ex)?|cuLibraryLoadData"
_ELF = b"\x7fELF"
_CARVEOUT = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
_VARIABLE_SECTIONS = (".nv.global", ".nv.global.init", ".nv.constant3")


def parameter_layout(function: int) -> list[tuple[int, int]]:
    """Each parameter's offset and size."""
    answers = (cuda.cuFuncGetParamInfo(function, place) for place in itertools.count())
    return [(offset, size) for _, offset, size in itertools.takewhile(lambda answer: not answer[0], answers)]


def function_of(handle: int) -> int:
    """The runtime launches a `CUkernel` where the driver's documentation says `CUfunction`."""
    failed = cuda.cuFuncGetModule(handle)[0]
    return int(checked(cuda.cuKernelGetFunction, handle)) if failed else handle


class LoadedCode:
    def __init__(self, cupti: Cupti, sources: Sources) -> None:
        self._cupti, self._sources = cupti, sources
        self._images: dict[int, bytes] = {}
        self._ptx: list[bytes] = []
        self._loaded_before: dict[int, int] = {}
        cupti.listen(cupti.calls(_LOADS), self._on_load)
        cupti.listen(cupti.calls("cuModuleLoad"), self._on_load_of_file)

    def note_launch(self, handle: int) -> None:
        """Of two modules with a kernel of one name, the one that was loaded last before its first launch is its."""
        self._loaded_before.setdefault(handle, len(self._cupti.cubins))

    def describe(self, handles: list[int], own: set[str]) -> tuple[list[Module], list[Kernel], list[Variable]]:
        """`own` has the symbols of the kernels whose modules' variables a call may have set."""
        modules: dict[int, Module] = {}
        kernels, variables = [], {}
        for handle in handles:
            function = function_of(handle)
            symbol, module = checked(cuda.cuFuncGetName, function), int(checked(cuda.cuFuncGetModule, function))
            if module not in modules:
                modules[module] = self._module(module, handle, symbol)
            place = list(modules).index(module)
            kernels.append(Kernel(place, symbol.decode(), checked(cuda.cuFuncGetAttribute, _CARVEOUT, function)))
            if symbol.decode() in own and place not in variables:
                variables[place] = list(_variables(place, module, modules[module].cubin))
        return list(modules.values()), kernels, [each for found in variables.values() for each in found]

    def _module(self, module: int, handle: int, symbol: bytes) -> Module:
        cubins, name = self._cupti.cubins, b"\0%s\0" % symbol
        count = self._loaded_before.get(handle, len(cubins))
        candidates = (self._images.get(module, b""), *reversed(cubins[:count]), *cubins[count:])
        cubin = next((each for each in candidates if name in each), None)
        if cubin is None:
            raise Unrecordable(f"the machine code of {symbol.decode()[:80]} was not seen being loaded")
        entry = re.compile(rb"\.entry\s+%s\b" % re.escape(symbol))
        loaded_as_text = (Source("ptx", text) for text in reversed(self._ptx) if entry.search(text))
        return Module(cubin, self._sources.of(cubin) or next(loaded_as_text, None))

    def _on_load_of_file(self, name: str, event: ApiCall) -> None:
        """`torch.compile` loads all the variants of a kernel that way, before it launches any."""
        if event.has_succeeded:
            result, path = event.arguments("PP")
            with suppress(OSError), open(ctypes.string_at(path), "rb") as file:
                image = file.read()
                self._images[read("P", result)[0]] = image if image.startswith(_ELF) else b""

    def _on_load(self, name: str, event: ApiCall) -> None:
        if not event.has_succeeded:
            return
        result, image = event.arguments("PP")
        start = ctypes.string_at(image, 4)
        if start == _ELF:
            segments, sections, _, _, *sizes = read("QQIHHHHH", image + 32)
            size = max(segments + sizes[0] * sizes[1], sections + sizes[2] * sizes[3])
            self._images[read("P", result)[0]] = ctypes.string_at(image, size)
        elif start.isascii():  # a fatbin's magic number is not
            self._ptx.append(ctypes.string_at(image))


def _variables(place: int, module: int, cubin: bytes) -> Iterator[Variable]:
    elf = ELFFile(io.BytesIO(cubin))
    holders = {elf.get_section_index(name) for name in _VARIABLE_SECTIONS}
    table = elf.get_section_by_name(".symtab")
    if holders == {None} or not isinstance(table, SymbolTableSection):
        return
    for symbol in table.iter_symbols():
        if symbol["st_shndx"] in holders and symbol["st_size"]:
            with suppress(DriverError):  # the compiler's own tables cannot be asked for, and never change
                address, size = results(cuda.cuModuleGetGlobal, module, symbol.name.encode())
                yield Variable(place, symbol.name, Span(int(address), size))
