"""The pages are followed as a reader would: a block that starts with `# NAME` is saved, and a console block is run."""

import contextlib
import doctest
import io
import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path
from urllib.parse import unquote, urlsplit

import jsonschema
import pytest
import yaml

from validator.authoring.schemas import policy_schema, rule_schema
from validator.cli import main, make_parser
from validator.engine import examples, policy_files, rule
from validator.engine.expressions import FUNCTIONS, METHODS, compile_condition, variable
from validator.engine.faults import Fault
from validator.engine.templates import compile_template

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / name if name == "README.md" else ROOT / "docs" / name).read_text()


def blocks(name):
    return re.findall(r"^```(\w+)\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)


def table(name, heading):
    section = page(name).partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return [row.strip("| ").split(" | ") for row in re.findall(r"^\|.*", section, re.MULTILINE)[2:]]


def link_targets(text):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", text, flags=re.MULTILINE | re.DOTALL)
    urls = map(urlsplit, re.findall(r"(?:\]\(|^\[[^\]]+\]: +)<?([^\s)>]+)", prose, re.MULTILINE))
    return [unquote(url.path) for url in urls if url.path and not url.scheme and not url.netloc]


def output_of(command):
    printed = ""
    # A kvet that starts the line runs here, which spares starting Python, and the shell gets its output and status.
    if first := re.match(r"kvet ([\w ./-]+)", command):
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(out):
            status = main(first[1].split())
        printed, command = out.getvalue(), f"(cat; exit {status}) {command[first.end() :]}"
    env = {**os.environ, "PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"}
    return subprocess.run(
        ["bash", "-c", f"exec 2>&1; {command}"], input=printed, env=env, capture_output=True, text=True
    ).stdout


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "pages",
    [
        "rules.md policies.md",
        "contests.md language.md",
        "agents.md",
        "checking.md how-it-works.md source.md",
        "README.md",
    ],
)
def test_each_command_prints_what_the_page_shows(checkout, write, pages, warm):
    commands, flags = 0, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for language, text in [block for name in pages.split() for block in blocks(name)]:
        if named := re.match(r"# (\S+)\n", text):
            write(named[1], text)
            if language == "yaml":
                for document in yaml.safe_load_all(text):
                    schema = rule_schema() if "each" in document else policy_schema()
                    jsonschema.Draft202012Validator(schema).validate(document)
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, _, shown = step.partition("\n")
            output = output_of(command)
            assert doctest.OutputChecker().check_output(shown, output, flags), f"$ {command}\n{output}"
            commands += 1
    prompts = (line for name in pages.split() for line in re.findall(r"^\$ (?!make\b)", page(name), re.MULTILINE))
    assert commands == len(list(prompts))


def test_every_relative_link_leads_to_a_file():
    links = [
        (path, target)
        for path in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
        for target in link_targets(path.read_text())
    ]
    assert links
    assert [f"{path.name}: {target}" for path, target in links if not (path.parent / target).exists()] == []


def test_the_configurations_name_what_exists():
    [client] = [json.loads(text) for language, text in blocks("agents.md") if language == "json"]
    arguments = client["mcpServers"]["kvet"]["args"]
    assert (ROOT / make_parser(["mcp"]).parse_args(arguments).problem).is_file()
    [config] = [yaml.safe_load(text) for _, text in blocks("agents.md") if text.startswith("repos:")]
    [used] = config["repos"][0]["hooks"]
    [hook] = [one for one in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()) if one["id"] == used["id"]]
    assert make_parser(["audit"]).parse_args([*hook["entry"].split()[1:], *used["args"], "k.py"]).policy == "strict"


@pytest.mark.parametrize(
    ("name", "heading", "keys"),
    [
        ("language.md", "Keys", rule.KEYS),
        ("language.md", "Examples", examples.RULE_KEYS),
        ("policies.md", "Keys", policy_files.KEYS),
    ],
)
def test_a_table_of_keys_is_complete(name, heading, keys):
    assert {key for row in table(name, heading) for key in re.findall(r"`(\w+)`", row[0])} == set(keys)


def test_the_languages_examples_compile_and_give_what_is_shown():
    scope = {kind: variable(kind) for kind in ("call", "run")}
    for _, example in table("language.md", "Expressions"):
        compile_condition(example.strip("`"), scope)
    templates, shown = zip(*table("language.md", "Messages"), strict=True)
    assert tuple(compile_template(template.strip("`"), {})({}) for template in templates) == shown
    assert [name for name in (*FUNCTIONS, *METHODS) if not re.search(rf"[`{{]{name}[`(]", page("language.md"))] == []


@pytest.mark.parametrize(("written", "nearest"), table("language.md", "Values that cannot occur"))
def test_a_value_that_cannot_occur_is_refused_with_the_nearest(written, nearest):
    with pytest.raises(Fault, match=f"did you mean '?{re.escape(nearest.strip('`'))}'?\\?"):
        compile_condition(written.strip("`"), {kind: variable(kind) for kind in ("call", "run", "kernel")})
