"""The `score` command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.languages import create_signals, create_table
from helpers.paths import ROOT
from helpers.tables import assert_table_fits

import fastevo

COMMAND = "score words.csv --features shape,colour"
CONTENT = "shape,colour,word\n1,1,007\n1,2,7\n\n2,1,NA\n2,2,null\n"


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--repeats last", {"repeats": "last"}),
        (
            "--repeats modal --ignore-case --no-normalize --correlation spearman --permutations 99",
            {"repeats": "modal", "ignore_case": True, "normalize": False}
            | {"correlation": "spearman", "permutations": 99},
        ),
    ],
)
def test_written_scores_equal_those_of_the_function(invoke_cli, flags, options):
    table = create_table(create_signals((3, 3), 2, 12), (3, 3))
    table = pd.concat([table, table, table[::5].assign(word="AB")])
    table.iloc[:5, -1] = ["Aa", "aa", "b", "B", "abc"]
    table.to_csv("words.csv", sep=";", encoding="utf-8-sig")
    invoke_cli(f"{COMMAND} --by chain,generation {flags} --out scores.csv")
    expected = fastevo.score(table, "word", ["shape", "colour"], ["chain", "generation"], **options)
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv"), expected.reset_index())


def test_words_and_labels_stay_text(invoke_cli):
    Path("words.csv").write_text(CONTENT.upper())  # names match in any case
    header, _, row = invoke_cli(COMMAND).stdout.splitlines()[:3]
    assert dict(zip(header.split(), row.split(), strict=True))["words"] == "4"
    Path("words.csv").write_text("id,shape,colour,word\n007,1,1,a\n=1+1,1,1,a\nNA,1,1,a\n")
    invoke_cli(f"{COMMAND} --by id --out scores.csv")
    lines = Path("scores.csv").read_text().splitlines()
    assert [line.split(",")[0] for line in lines] == ["id", "007", "'=1+1", "NA"]


def test_distance_file_is_matched_by_its_first_column(invoke_cli):
    Path("words.csv").write_text("item,row,word\nx,1,aa\ny,2,ab\nz,3,bb\n")
    Path("distances.csv").write_text("item;z;x;y\ny;0,5;1;0\nx;3;0;1\nz;0;3;0,5\n")
    invoke_cli("score words.csv --features row --distance distances.csv --out scores.csv")
    expected = np.corrcoef([1, 3, 0.5], [0.5, 1, 0.5])[0, 1]
    assert pd.read_csv("scores.csv").structure[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ("colour", "color", "--features names 'colour', but the header in row 1 has no such"),
        ("NA", " ", "'word' is empty in 1 of the rows, first in row 5"),
        ("2,2", ",2", "'shape' is empty in 1 of the rows, first in row 6"),
        ("2,2", "NA,2", "holds numbers, but 'NA' in row 6"),
        ("2,2", "2.0,2", "'2' in row 5 and '2.0' in row 6"),
        ("2,2", "1,1", "several rows (2 and 6)"),
    ],
)
def test_error_names_the_row(invoke_cli, old, new, expected_message):
    Path("words.csv").write_text(CONTENT.replace(old, new))
    assert expected_message in invoke_cli(COMMAND, 2).stderr


def test_no_file_is_lost(invoke_cli):
    Path("words.csv").write_text(CONTENT)
    Path("scores.csv").write_text("earlier")
    assert "an input file" in invoke_cli(f"{COMMAND} --out words.csv --overwrite", 2).stderr
    assert "exists" in invoke_cli(f"{COMMAND} --out scores.csv", 2).stderr
    assert (Path("words.csv").read_text(), Path("scores.csv").read_text()) == (CONTENT, "earlier")


@pytest.mark.parametrize(
    ("rows", "flags", "expected_remedy"),
    [
        ("ball,1,a\nBall,1,b", "--features shape", "rename one"),
        ("ball,1,\"['a', 'b']\"", "--features shape", "Write each word as plain text"),
        ("ball,8,a\nball,16,b", "--features shape --by generation", "renumber them 1, 2, 3"),
        ("ball,1,a", "--features ,", "--features is empty"),
    ],
)
def test_remedy_needs_no_pandas(invoke_cli, rows, flags, expected_remedy):
    Path("words.csv").write_text(f"shape,generation,word\n{rows}\n")
    message = invoke_cli(f"score words.csv {flags}", 2).stderr
    assert expected_remedy in message and "table[" not in message


@pytest.mark.slow
def test_word_columns_are_concatenated_and_the_tables_fit(invoke_cli):
    trials = pd.read_csv(ROOT / "docs/trials.csv")
    trials.to_csv("trials.csv", index=False)
    trials.assign(word=trials.onset + trials.vowel).to_csv("words.csv", index=False)
    options = "--features shape,color --by chain,generation,phase --repeats last --permutations 9"
    output = invoke_cli(f"score trials.csv --word onset,Vowel {options}").stdout
    assert output == invoke_cli(f"score words.csv {options}").stdout
    assert_table_fits(output)
    message = invoke_cli(f"score trials.csv --word onset,coda {options}", 2).stderr
    assert "--word names 'coda'" in message
