import io
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import tables
from core.tables import TableError, csv_lines

COLUMNS = {"name": ["host name"], "rack": [], "cpus": ["cores"]}
NODES = [{"name": "w1", "rack": "007"}, {"name": "w2", "rack": ""}]


def read(data):
    return tables.read(data, COLUMNS, ["name"])


def workbook(*sheets, formats=None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell, number_format in (formats or {}).items():
            sheet[cell].number_format = number_format
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "numbers"),
    [
        (b"name,rack\nw1,007\nw2", [2, 3]),
        (b'\xef\xbb\xbf"Host_Name";RACK;Note\r\n"w1";007;a, b\r\n;;\r\nw2;;\r\n', [2, 4]),
        (b"Name\n\nrack\tname\n 007 \tw1\n\tw2\n", [4, 5]),
        (workbook([["Nodes"], [], ["Name", "Rack"], ["w1", 7], ["w2"]], formats={"B4": "000"}), [4, 5]),
    ],
    ids=["plain", "semicolons", "title and tabs", "xlsx"],
)
def test_files_as_people_save_them(data, numbers):
    assert read(data) == list(zip(numbers, NODES, strict=True))


@pytest.mark.parametrize(
    ("message", "data"),
    [
        ("no header row", b""),
        ("Row 1: the header has no column “name”", b"rack,cpus\n1,2"),
        ("more than one column means “cpus”", b"name,cpus,cores\n"),
        ("Row 3 looks like a row of totals", b"name,cpus\nw1,8\nTotal,8"),
        ("Row 1 is longer than", b"name" + b"," * 100_000),
        ("Row 2 has more cells", b"name,rack\nw1,a,b"),
        ("Row 2 has a quote that is never closed", b'name,rack\nw1,"a\nw2,b\n'),
        ("Row 2 is not UTF-8", "name\né\n".encode("cp1252")),
        ("not an xlsx workbook", b"PK\x03\x04"),
        ("Row 2: “rack” holds the date", workbook([["name", "rack"], ["w1", date(2027, 1, 2)]])),
        ("Row 2: “rack” holds the rounded number", workbook([["name", "rack"], ["w1", 1e30]])),
        ("Several sheets", workbook([["name"], ["w1"]], [["name"], ["w2"]])),
        ("more than 250,000 rows", b"name\n" + b"w\n" * 250_001),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(message, data):
    with pytest.raises(TableError, match=message):
        read(data)


def test_an_export_holds_no_formula():
    lines = csv_lines(["a", "b"], [["=1+1", -1], ["\t@x", None]])
    assert "".join(lines) == "a,b\r\n'=1+1,-1\r\n'\t@x,\r\n"


@given(st.lists(st.text('w1=-,;" \n').map(str.strip), max_size=5))
def test_an_export_reads_back(racks):
    text = "".join(csv_lines(["name", "rack"], [["w", rack] for rack in racks]))
    assert [row["rack"] for _, row in read(text.encode())] == racks
