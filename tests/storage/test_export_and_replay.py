"""What is exported and replayed from a result."""

import csv
import io
import multiprocessing

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers.jobs import JOBS, run_small_job
from hypothesis import given
from hypothesis import strategies as st

import fastevo
from fastevo.storage import chunks
from fastevo.storage.csv_text import format_fields, join_rows

NAN = np.nan


@pytest.mark.parametrize("name", JOBS)
def test_export_holds_every_value(name, working_directory, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4000)
    result = run_small_job(name)
    tables = {path.stem: pd.read_csv(path) for path in fastevo.export(result, "csv")}
    chains = tables["chain"].set_index("chain")
    assert chains.index.is_unique
    for variable, values in result.data_vars.items():
        (table,) = [t for t in tables.values() if variable in t]
        assert (chains.run[table.chain].values == table.run).all()
        actual = table.set_index(list(values.dims))[variable].to_xarray().reindex_like(values)
        if variable.endswith("_language"):
            values = values.copy(data=fastevo.languages().language.values[values.astype(int)])
        elif variable == "drawn_type":
            actual = xr.where(actual.isnull(), NAN, (actual == "second") + 2 * (actual == "mixed"))
        xr.testing.assert_allclose(
            actual.astype(values.dtype).variable, values.variable, rtol=1e-12, atol=0
        )


def test_export_is_ready_for_r_and_keeps_text_as_text(working_directory):
    (working_directory / "=1+1.csv").write_text("a,b\n")
    result = fastevo.frontier(network=working_directory / "=1+1.csv", meanings=2, noise=0, runs=1)
    line = fastevo.export(result, "csv")[0].read_text().splitlines()[1]
    assert ",'=1+1.csv," in line
    assert ",TRUE," in line
    with pytest.raises(fastevo.InputError, match="exists"):
        fastevo.export(result, "csv")


@pytest.mark.slow
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_export_in_a_forked_child_after_the_parent(working_directory):
    run_small_job("evolve", out="a.h5")
    ours = fastevo.export("a.h5", "parent")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        theirs = pool.apply_async(fastevo.export, ["a.h5", "child"]).get(60)
    assert [path.read_bytes() for path in theirs] == [path.read_bytes() for path in ours]


def test_export_removes_its_stale_tables_and_nothing_else(working_directory):
    fastevo.export(run_small_job("evolve"), "csv")
    copy = (working_directory / "csv/generation.csv").read_text()
    mine = {"generation-mine.csv": copy, "turn.csv": "my,own", "notes.txt": ""}
    for name, text in mine.items():
        (working_directory / "csv" / name).write_text(text)
    fastevo.export(run_small_job("frontier"), "csv", overwrite=True)
    assert {path.name for path in (working_directory / "csv").iterdir()} == {"chain.csv", *mine}


@pytest.mark.parametrize("name", JOBS)
def test_export_after_concat_where_and_transpose(name, working_directory):
    one, two = run_small_job(name), run_small_job(name, seed=1)
    variable = "success" if name == "evolve" else "games"
    for i, result in enumerate(
        [xr.concat([one, two], "seed"), one.where(one.run > 2), one.transpose(), one.isel(run=0)]
    ):
        tables = [pd.read_csv(path) for path in fastevo.export(result, f"csv{i}")]
        (table,) = [t for t in tables if variable in t]
        actual = table.dropna(subset=variable).set_index(list(result[variable].dims))[variable]
        expected = result[variable].to_series().dropna()
        pd.testing.assert_series_equal(
            actual.sort_index(), expected.sort_index(), check_dtype=False, check_index_type=False
        )


def test_replay_of_a_frontier_run():
    result = fastevo.frontier(meanings=[5, 20], noise=[1, 6], staged=True, runs=8, seed=1)
    for learning, noise, run in [("staged", 6, 2), ("unstaged", 6, 1), ("staged", 1, 0)]:
        stored = result.sel(learning=learning, meanings=20, noise=noise, run=run)
        detail = fastevo.replay(result, run, learning=learning, meanings=20, noise=noise)
        assert detail.stage_games.sum() == detail.game[-1] == stored.stopped_at
        assert detail.stage[-1] == stored.active_meanings
        assert detail.stage_homonyms[-1] == stored.homonyms
        assert detail.population_communicability[-1] == stored.final_communicability
        assert detail.jensen_shannon[0] == stored.jensen_shannon
        np.testing.assert_array_equal(
            detail.lexicon.fillna(-1).argmax("form"), detail.spoken_form.fillna(0)
        )
    assert fastevo.replay(stored, 0).identical(detail)
    with pytest.raises(fastevo.InputError, match="say which `noise`"):
        fastevo.replay(result, 0, learning="staged", meanings=20)
    result.stopped_at.values += 1
    with pytest.raises(fastevo.InputError, match="stopped_at differs"):
        fastevo.replay(result, 0, learning="staged", meanings=20, noise=6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "cell", "table"),
    [
        ("frontier", "--learning staged --meanings 12 --noise 5 --network small-world", "stage"),
        ("trace", "--learning staged", "agent-form-meaning"),
        ("evolve", "--condition 3xdrawn --rationality 2", "generation-turn"),
    ],
)
def test_replay_from_the_command_line(name, cell, table, invoke_cli):
    run_small_job(name, out="a.h5")
    invoke_cli(f"replay a.h5 --run 4 {cell}")
    assert fastevo.load("a-replay.h5").run == 4
    invoke_cli("show a-replay.h5")
    invoke_cli("export a-replay.h5 --out csv")
    assert len(pd.read_csv(f"csv/{table}.csv")) > 1
    assert "--run is 6" in invoke_cli(f"replay a.h5 --run 6 {cell}", 2).stderr


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u1"])
def test_numbers_of_any_length_read_back_as_they_were(dtype):
    info = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    special = [np.inf, -np.inf, info.smallest_subnormal, 0.1] if dtype[0] == "f" else []
    values = np.array([0, info.max, 7, info.min, *special, 10], dtype)
    np.testing.assert_array_equal(format_fields(values).astype(dtype), values)
    assert format_fields(np.array([np.nan, -np.inf, 1.5])).tolist() == [b"", b"-inf", b"1.5"]


def test_replay_refuses_a_parameter_that_contradicts_its_shorthand():
    result = fastevo.evolve(condition="E", partners="first+mixed", generations=2, runs=1)
    with pytest.raises(fastevo.InputError, match="`condition` is given twice"):
        fastevo.replay(result, 0, condition="E", partners="first+mixed")


@given(st.lists(st.tuples(st.floats(), st.text('a ,";\n=é', min_size=1)), min_size=1))
def test_csv_fields_round_trip(rows):
    numbers, texts = zip(*rows, strict=True)
    columns = [format_fields(np.array(numbers)), format_fields(np.array(texts, object))]
    content = join_rows(columns, np.ones(len(rows), bool)).tobytes().decode()
    number_fields, text_fields = zip(*csv.reader(io.StringIO(content[1:])), strict=True)
    np.testing.assert_array_equal([float(field or "nan") for field in number_fields], numbers)
    assert list(text_fields) == [f"'{text}" if text[0] == "=" else text for text in texts]
