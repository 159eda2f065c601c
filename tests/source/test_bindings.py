"""A call that the binding of `load_inline` surely refuses is `broken`, since no stage without a GPU would make it."""

import pytest
from source.samples import KERNEL, LAUNCH, check, extension, host

RIGHT = extension(KERNEL + host(LAUNCH))


def calling(body):
    return RIGHT.replace("return ext.run(x)", body.replace("\n", "\n    "))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return ext.square(x)", "no square: its `functions` are run"),
        ("return ext.square_kernel(x)", "no square_kernel"),
        ("return ext.run(x, 1)", "given 2 argument(s), and takes exactly 1"),
        ("return ext.run(x=x)", "given x by keyword"),
    ],
)
def test_a_wrong_name_or_wrong_arguments_are_broken(body, words):
    report = check(calling(body))
    assert report.verdict == "broken"
    assert words in report.findings[0].message
    assert report.findings[0].line == RIGHT.count("\n")


@pytest.mark.parametrize(
    "body",
    [
        "return ext.run(*[x])",
        "return ext.run(*x)",
        "if x.sum() > 0:\n    return ext.run(x)\nreturn ext.run(x, 1)",
        "return ext.square(x) if hasattr(ext, 'square') else ext.run(x)",
        "return getattr(ext, 'square', ext.run)(x)",
        "f = getattr(ext, 'square', None) or ext.run\nreturn f(x)",
        "for name in ('square', 'run'):\n    if hasattr(ext, name):\n        return getattr(ext, name)(x)",
        "try:\n    return ext.run(x, 1)\nexcept TypeError:\n    return ext.run(x)",
        "try:\n    f = ext.square\nexcept AttributeError:\n    f = ext.run\nreturn f(x)",
        "import contextlib\nwith contextlib.suppress(TypeError):\n    return ext.run(x, 1)\nreturn ext.run(x)",
        "ext.square = ext.run\nreturn ext.square(x)",
    ],
)
def test_a_call_that_may_not_happen_or_may_work_is_not_broken(body):
    assert check(calling(body)).verdict == "valid"


@pytest.mark.parametrize(
    "unused", ["C10_UNUSED int n2", "int n2 C10_UNUSED", "[[maybe_unused]] std::pair<int, int> n2"]
)
def test_parameters_that_are_hard_to_parse_are_not_miscounted(unused):
    code = calling("return ext.run(x, 1)").replace("run(torch::Tensor x)", f"run(torch::Tensor x, {unused})")
    assert check(code).verdict == "valid"
