"""The `fit` command."""

from pathlib import Path

import pandas as pd
import pytest
from helpers.paths import ROOT
from helpers.tables import assert_table_fits

import fastevo

COMMAND = "fit trials.csv --features shape,color --signal onset,vowel"
CONTENT = (ROOT / "docs/trials.csv").read_text("utf-8")
SMALL_CONTENT = (
    "participant,phase,shape,color,onset,vowel\n"
    "1,train,1,1,k,a\n\n1,train,2,2,z,i\n1,test,1,2,k,i\n"
)


@pytest.mark.slow
def test_written_fit_equals_that_of_the_function(invoke_cli):
    content = CONTENT.replace(",k,", ",NA,").replace(",z,", ",007,").replace(",m,", ",7,").upper()
    content = content.replace(",", ";").replace("\n", "\r\n;;\r\n")
    Path("trials.csv").write_text(content, "utf-8-sig", newline="")
    output = invoke_cli(f"{COMMAND} --prior classes,fitted --out fit.csv").stdout
    assert "16 participants" in output and "ONSET: 007, 7, NA" in output
    trials = pd.read_csv(ROOT / "docs/trials.csv")
    expected = fastevo.fit_learner(
        trials, ["shape", "color"], ["onset", "vowel"], prior=["classes", "fitted"]
    )
    actual = pd.read_csv("fit.csv", index_col="prior").fillna({"note": ""})
    pd.testing.assert_frame_equal(actual, expected)
    printed = invoke_cli(f"{COMMAND} --prior classes,fitted").stdout
    assert f"{expected.error['classes']:.4f}" in printed and "Fitted bits" in printed
    assert "0.0737 to 0.1650" in printed
    assert_table_fits(printed)


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ("vowel", "coda", "--signal names 'vowel', but the header in row 1 has no such"),
        ("vowel", "vowels", "no such column; did you mean 'vowels'?"),
        ("vowel", "coda", "no such column; the choices are 'participant', 'phase', 'shape', "),
        ("phase", "block", "--phase names 'phase', but the header in row 1 has no such"),
        ("train,2", "practice,2", "holds 'practice' in row 4, but a phase must be train or test"),
        ("z,i", ",i", "'onset' is empty in 1 of the rows, first in row 4"),
        ("1,test", ",test", "'participant' is empty in 1 of the rows, first in row 5"),
        ("test,1", "test,NA", "holds numbers, but 'NA' in row 5"),
        ("k,i", "K,i", "holds 'k' and 'K'"),
    ],
)
def test_error_names_the_cause(invoke_cli, old, new, expected_message):
    Path("trials.csv").write_text(SMALL_CONTENT.replace(old, new))
    assert expected_message in invoke_cli(COMMAND, 2).stderr


def test_input_is_never_overwritten(invoke_cli):
    Path("trials.csv").write_text(SMALL_CONTENT)
    assert "an input file" in invoke_cli(f"{COMMAND} --out trials.csv --overwrite", 2).stderr
    assert Path("trials.csv").read_text() == SMALL_CONTENT
