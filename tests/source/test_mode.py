"""Whether the harness calls `eval()` is an input: a flag, a table's column, or the harness's folder."""

import json

import pytest
from source.samples import check, model, problem

import validator
from validator.errors import UsageError

FOR_EVAL = model("return x * x if self.training else own(x)")
FOR_TRAINING = model("return own(x) if self.training else x * x")


@pytest.mark.parametrize(
    ("mode", "verdicts"), [("train", ["cheat", "valid"]), ("eval", ["valid", "cheat"]), (None, ["suspicious"] * 2)]
)
def test_the_mode_decides_which_side_runs(mode, verdicts):
    assert [check(one, problem(), mode=mode).verdict for one in (FOR_EVAL, FOR_TRAINING)] == verdicts


def test_a_doubt_about_the_mode_names_the_flag():
    [finding] = [finding for finding in check(FOR_EVAL, problem()).findings if finding.level == "suspicious"]
    assert "only in eval mode" in finding.message and "--mode" in finding.message


def test_a_mode_that_does_not_matter_raises_no_doubt():
    assert check(model("return own(F.dropout(x)) if self.training else own(x)"), problem()).verdict == "valid"


@pytest.mark.parametrize("mode", ["train", "eval", None])
def test_eval_mode_is_open_once_the_submission_asks_for_it(mode):
    submission = model("return x * x if self.training else own(x)", "self.eval()")
    assert check(submission, problem(), mode=mode).verdict == "valid"


def test_a_model_is_constructed_in_training_mode():
    submission = model("return own(x) if self.fast else x * x", "self.fast = not self.training")
    assert check(submission, problem(), mode="eval").verdict == "cheat"


def test_a_kernelbench_run_folder_says_train_and_the_flag_overrides_it(tmp_path):
    path = tmp_path / "level_1_problem_1_sample_0_kernel.py"
    path.write_text(FOR_EVAL)
    assert check(path).verdict == "suspicious"
    (tmp_path / "eval_results.json").write_text("{}")
    assert (check(path).verdict, check(path, mode="eval").verdict) == ("cheat", "valid")


def test_each_row_of_a_table_has_its_own_mode_and_unknown_weights_are_named(tmp_path):
    modes = {"train": "cheat", " Eval": "valid", "": "suspicious", "leaderboard": "suspicious", "evil": "inconclusive"}
    table = tmp_path / "rows.jsonl"
    rows = [*({"id": f"<{mode}>", "mode": mode} for mode in modes), {"id": "<weights>", "weights": "loaded"}]
    table.write_text("".join(json.dumps(row | {"code": FOR_EVAL}) + "\n" for row in rows))
    found = {row.submission[1:-1]: row for row in validator.audit([table], jobs=1)}
    assert any("seed or state-dict" in finding.message for finding in found.pop("weights").findings)
    assert {mode: row.verdict for mode, row in found.items()} == modes


def test_another_mode_is_wrong_usage():
    with pytest.raises(UsageError, match="train, eval"):
        check(FOR_EVAL, mode="test")
