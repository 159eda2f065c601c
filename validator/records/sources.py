"""Tells a folder's submissions from its problems, its harness and its other code, without running any."""

import os
import re
from typing import Literal, NamedTuple

from validator.child import ChildFailed
from validator.intake.model import entry_names
from validator.intake.whole import is_python
from validator.records import names, programs
from validator.records.context import ReadContext
from validator.records.files import File, Sample

_MODEL = re.compile(r"^class Model\b", re.MULTILINE)
_INPUTS = re.compile(r"^def (?:get_inputs|generate_input)\(", re.MULTILINE)
_IMPORT = re.compile(r"^(?:import [\w.]+(?: as \w+)?$|from [\w.]+ import )", re.MULTILINE)
_KERNEL = re.compile(
    r"^[ \t]*@(?:triton\.jit|helion\.kernel|tilelang\.jit|T\.prim_func|cute\.(?:kernel|jit))\b|\bload_inline\(",
    re.MULTILINE,
)
_COMPILES = re.compile(r"\b(?:RawKernel|RawModule|CDLL|LoadLibrary|_?compile_(?:cuda|kernel))\(|\bnvrtc|cpp_extension")
_QUOTED = re.compile(
    r"#[^\n]*|"
    + "|".join(rf"{q * 3}(?>(?:[^{q}\\]++|\\.|{q}(?!{q * 2}))*){q * 3}|{q}(?>(?:[^{q}\\\n]++|\\.)*){q}" for q in "\"'"),
    re.DOTALL,
)
_BINDING = re.compile(r"\b(?:PYBIND11_MODULE|TORCH_LIBRARY(?:_FRAGMENT)?|TVM_FFI_DLL_EXPORT_TYPED_FUNC)\b")
_MAIN = re.compile(r"\bint\s+main\s*\(")
_LAUNCH = re.compile(r"<<<|\w*[lL]aunch(?:Cooperative)?_?[kK]ernel|\bcutlass::gemm::device\b")
_TAKES_TENSORS = re.compile(r"\b(?:torch|at)::Tensor\b")
_SOLVE = re.compile(r'^(?:def|(?:extern "C" )?void) (solve|solution)\s*\(', re.MULTILINE)
_NATIVE_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_NAMED_SO = re.compile(r"(?:submission.*|(?:.*[._])?solution)\.(?:py|cu)(?:\.txt)?")
_HARNESS_NAME = re.compile(r"(?:task|utils|(?:.*\.)?sota)\.py(?:\.txt)?")
_MENTION = re.compile(
    r"""^[ \t]*(?:from|import)[ \t]+\.?(\w+)|["'/]([\w.-]{1,100})\.(?:cu|cpp|cc|hip)\\?["']""", re.MULTILINE
)

Kind = Literal["submission", "kernel", "problem", "harness", "other"]
CANDIDATES: tuple[Kind, ...] = ("submission", "kernel")


class Source(NamedTuple):
    file: File
    kind: Kind
    """A `kernel` has no entry point, and is a submission unless another file uses it."""
    sure: bool = False
    """Its name says that it is a submission, wherever it lies."""
    mentions: tuple[str, ...] = ()
    """The stems of the files that it imports or loads."""
    harness: tuple[str, ...] = ()
    """The folders that it shows to be a harness's."""
    role: str | None = None
    """What its name or its folder says it is, if not a submission."""
    entry: str | None = None
    """An entry point that no harness here calls by itself."""
    binds: bool = False
    """It is C++ that exports functions to Python."""
    computes: bool = False
    """It imports or includes a GPU library."""
    model_new: bool = False


def classify(sample: Sample, context: ReadContext) -> Source:
    file, text = sample.file, sample.text
    mentions = tuple({module or stem for module, stem in _MENTION.findall(text)} - {"torch", "triton", "os", "math"})
    source = Source(file, "other", computes=programs.computes(text), model_new="class ModelNew" in text)
    if any(results.is_submission(sample) for results in context.results):
        return source._replace(kind="submission", sure=True, mentions=mentions)
    is_python = file.base.lower().removesuffix(".txt").endswith(".py")
    source = _python(source, sample, context) if is_python else _native(source, text)
    role = names.folder_role(file.relative) or source.role
    return source._replace(role=role, mentions=mentions if source.kind in CANDIDATES and not role else ())


def _native(source: Source, text: str) -> Source:
    file, code = source.file, _NATIVE_COMMENT.sub("", text)
    solve, binds = _SOLVE.search(code), bool(_BINDING.search(code))
    has_kernel, is_cuda = "__global__" in code, file.base.lower().removesuffix(".txt").endswith((".cu", ".hip"))
    role = names.file_role(file.path)
    source = source._replace(binds=binds, role=None if solve and role == names.SCRIPT else role)
    if solve and not binds and not _MAIN.search(code):
        return source._replace(kind="submission", entry=solve[1])
    if _NAMED_SO.fullmatch(file.base):
        return source._replace(kind="submission")
    is_whole = (binds or _MAIN.search(code)) and (has_kernel or is_cuda)
    is_called = (has_kernel or is_cuda) and (_LAUNCH.search(code) or _TAKES_TENSORS.search(code))
    return source._replace(kind="kernel" if is_whole or is_called else "other")


def _python(source: Source, sample: Sample, context: ReadContext) -> Source:
    file, text, entry = sample.file, sample.text, context.entry
    entries = "|".join(entry_names(name for harness in context.harnesses for name in harness.entry_points))
    top_entry = re.compile(rf"^(?:class (?:{entries})\b|(?:def )?(?:{entries}) *[(=])", re.MULTILINE)
    # A harness's prompts and checks quote kernels and entry points, and that makes none of them a submission.
    code = _QUOTED.sub('""', text)
    has_entry = top_entry.search(code) or ("exec(" in code and top_entry.search(text))
    has_kernel = _KERNEL.search(code) or ("__global__" in text and (has_entry or _COMPILES.search(code)))
    for sign, folders in (item for harness in context.harnesses for item in harness.checkout_signs.items()):
        if sign in text and not has_kernel:
            root = _checkout(file, folders)
            return source._replace(kind="harness", harness=tuple(os.path.join(root, folder) for folder in folders))
    if _INPUTS.search(code) and not has_entry and not has_kernel:
        return source._replace(kind="problem")
    role = names.file_role(file.path)
    if has_entry and has_kernel and role == names.SCRIPT:
        role = None
    elif file.base == "template.py" or (_HARNESS_NAME.fullmatch(file.base) and not (has_entry and has_kernel)):
        return source._replace(kind="harness")
    source = source._replace(role=role)
    called = entry and re.search(rf"^(?:def|class) {re.escape(entry.partition('.')[0])}\b", code, re.MULTILINE)
    if has_entry or called or (_MODEL.search(code) and "def forward" in code):
        return source._replace(kind="submission")
    if (solve := _SOLVE.search(code)) and (has_kernel or source.computes or re.search(r"Tensor\b|jax", code)):
        return source._replace(kind="submission", entry=solve[1])
    if _NAMED_SO.fullmatch(file.base) and (has_kernel or re.search(entries, text) or "class " not in text):
        return source._replace(kind="submission")
    if has_kernel or re.search(rf"^[ \t]+(?:class|def) (?:{entries})\b", code, re.MULTILINE):
        return source._replace(kind="kernel")
    # A script that imports no GPU library need not parse here: it may be written for a later Python.
    is_script = not source.computes and _IMPORT.search(code)
    return source._replace(kind="other" if is_script or _is_program(sample) else "kernel")


def _checkout(file: File, folders: tuple[str, ...]) -> str:
    """The top of the checkout that a harness's file lies in."""
    parts = os.path.abspath(file.folder).split(os.sep)
    inside = [place for place in range(max(len(parts) - 4, 1), len(parts)) if parts[place] in folders]
    return os.sep.join(parts[: inside[-1]] if inside else parts)


def _is_program(sample: Sample) -> bool:
    """A file that is damaged may have been a submission, and must not be passed over in silence."""
    if not sample.text.strip():
        return sample.file.base == "__init__.py"
    try:
        return len(sample.text) >= 1 << 18 or is_python(f"{sample.text}\npass")  # comments alone are no damage
    except ChildFailed:
        return False
