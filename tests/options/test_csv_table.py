"""The reader and the writer of users' tables."""

import pandas as pd
import pytest

from fastevo import InputError
from fastevo.options.csv_table import parse_numbers, read_csv_table
from fastevo.storage.csv_writer import format_csv_table


@pytest.fixture
def read_content(tmp_path):
    def read_content(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_csv_table(path)

    return read_content


@pytest.mark.parametrize(
    ("content", "row_numbers"),
    [
        ("id,word\n007,NA\n2,é\n", [2, 3]),
        ("\ufeffid;word\r\n007;NA\r\n2;é", [2, 3]),
        ("id\tword\r007\tNA\r2\té\r", [2, 3]),
        ('\n,,,\n, id , "word",\n,007, NA ,\n\n,"2",é,,\n,,,\n', [4, 6]),
    ],
)
def test_cells_are_text_and_the_index_holds_row_numbers(read_content, content, row_numbers):
    table = read_content(content)
    assert table.to_dict("list") == {"id": ["007", "2"], "word": ["NA", "é"]}
    assert table.index.tolist() == row_numbers


def test_names_and_cells_may_contain_delimiters(read_content):
    table = read_content(';"a;b";size (cm, rounded)\n1;"x\ny";1,5\n2;;2\n')
    assert table.columns.tolist() == ["column 1", "a;b", "size (cm, rounded)"]
    assert table.loc[3].tolist() == ["2", "", "2"]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("a,b\né,1\n".encode("cp1252"), "not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16-le"), "not UTF-8"),
        ("a,b\n1,2\n\n1,2,3\n", "row 4 has 3 cell"),
        ("a,b\n1\n", "row 2 has 1 cell"),
        ("Title\na,b\n1,2\n", "header in row 1 has 1"),
        ('a,b\n1,2\n1,"2\n3,4\n', "row 3 has a misplaced quotation mark"),
        ("a,b;c\n1,2;3\n", "delimiter is ambiguous"),
        ("a,a\n1,2\n", "row 1 names 'a' twice"),
        ("a,b\n", "at least one row"),
        ("", "at least one row"),
    ],
)
def test_invalid_files_are_rejected(read_content, content, expected_message):
    with pytest.raises(InputError, match=f"table.csv.*{expected_message}"):
        read_content(content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x,y\n007,a\n-2,a", [7, -2]),
        ("x,y\n1.200,a\n1e-3,a", [1.2, 0.001]),
        ("x;y\n1,200;a\n0,5;a", [1.2, 0.5]),
        ("x\ty\n1.200\ta\n0.125\ta", [1.2, 0.125]),
    ],
)
def test_numbers_are_parsed(read_content, content, expected):
    numbers = parse_numbers(read_content(content), "x").tolist()
    assert numbers == expected and type(numbers[0]) is type(expected[0])


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ('x,y\n1,a\n"1,5",a', "'1,5' in row 3, which is not a number"),
        ("x,y\n1,a\nnan,a", "'nan' in row 3"),
        ("x,y\n1,a\n,a", "empty in row 3"),
        ("x;y\n1;a\n1.200;a", "row 3, which is ambiguous"),
        ("x\ty\n1\ta\n1,200\ta", "row 3, which is ambiguous"),
        ("x;y\n0,5;a\n1.200;a", "row 3, but other rows have a decimal comma"),
    ],
)
def test_invalid_numbers_are_rejected(read_content, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_numbers(read_content(content), "x")


def test_written_text_is_not_a_formula():
    table = pd.DataFrame({"=name": ["=1+1", "a,b"], "value": [-0.5, None], "count": [1, -2]})
    assert format_csv_table(table) == b"'=name,value,count\n'=1+1,-0.5,1\n\"a,b\",,-2\n"
