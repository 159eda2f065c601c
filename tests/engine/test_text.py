import random

import pytest

import validator
from validator.engine.text import without_comments

RULE = """{{id: mine, level: cheat, each: {}, when: '{}', message: found}}"""
ANSWER = """I avoid BANNED here.

```python
import torch
def custom_kernel(x):
    return x  # BANNED
```
"""


@pytest.mark.parametrize(
    "text",
    [
        "x = 1  # BANNED",
        'def f():\n    """It\'s\n    BANNED."""  # really\n',
        "'BANNED'",
        's = r"""\n#include <a>\nint x; // BANNED\n"""',
        's = f"""__global__ void k() {{ /* {n}\n BANNED */ }}"""',
        's = "__global__ void k() {} // BANNED"',
        "s = '#'  # it's BANNED",
        's = f"{{"  # BANNED }',
    ],
)
def test_a_comment_is_no_code(text):
    assert "BANNED" not in without_comments("k.py", text)


@pytest.mark.parametrize(
    "text",
    [
        "x = '#'; BANNED()",
        "x = a // BANNED",
        'exec("""a // 1; BANNED()""")',
        'load(\n    """BANNED"""\n)',
        's = \\\n    """BANNED"""\n',
        'f"{BANNED()}"',
        'f"{d["#"]}"; BANNED()',
        's = """\n#include <BANNED>\n"""',
        's = """__global__ void k() { printf("//"); BANNED(); }"""',
        's = "__global__ void k() { // so\\n BANNED(); }"',
        's = "__global__ /*" + "*/" + "BANNED"',
        's = "\\"#"; BANNED()',
    ],
)
def test_code_cannot_pass_for_a_comment(text):
    assert "BANNED" in without_comments("k.py", text)


def test_a_cuda_file_keeps_its_directives():
    assert without_comments("k.cu", "#include <a> // b\n/* c\nd */ e('\"'); // f").split() == [
        "#include",
        "<a>",
        "e('\"');",
    ]


def test_any_text_keeps_its_lines():
    pieces, dice = (
        ['"', "'", '"""', "\n", "\\", "#", "//", "/*", "*/", "f", "{", "}", "(", 'R"(', "__global__ "],
        random.Random(0),
    )
    for _ in range(3000):
        text = "".join(dice.choices(pieces, k=dice.randint(1, 12)))
        assert {without_comments(name, text).count("\n") for name in ("k.py", "k.cu")} == {text.count("\n")}


def test_only_the_program_of_an_answer_counts(write):
    rules = {
        "in-text": ("line", '"BANNED" in line.text'),
        "in-code": ("line", '"BANNED" in line.code'),
        "sized": ("submission", "submission.lines == 3 and submission.bytes == 58"),
    }
    files = [write(f"{name}.yaml", RULE.format(*rule).replace("mine", name)) for name, rule in rules.items()]
    answer, options = write("answer.md", ANSWER), {"rules": files, "depth": "static"}
    for report in (validator.check(answer, **options), *validator.audit([answer], **options)):
        found = [(finding.rule, finding.line) for finding in report.findings if finding.rule in rules]
        assert sorted(found) == [("in-text", 6), ("sized", 5)]
