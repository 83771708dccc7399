"""Reading delimited text from file to dataset: dialects, public tables, errors and ambiguities."""

import gzip
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import decisionplane as dp
from tests.helpers.public_tables import get_shared_table_path, read_shared_frame
from tests.helpers.small_tables import CLEAN_CSV, CLEAN_VALUES, format_unquoted_csv

pytestmark = pytest.mark.usefixtures("two_blas_threads")

SEMICOLON_CSV = CLEAN_CSV.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_CSV,
        gzip.compress(CLEAN_CSV.encode()),
        *(CLEAN_CSV.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN_CSV.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", ",\n", "\n,,,\n")),
        *(CLEAN_CSV.replace(",", delimiter) for delimiter in ("\t", ";", " , ")),
        SEMICOLON_CSV,
        CLEAN_CSV.replace("Ö", "O\u0308"),
        "sep=;\n" + SEMICOLON_CSV,
        "Oils, 2026\n\n" + SEMICOLON_CSV,
        "Oils,,,\n" + CLEAN_CSV,
        "Instrument,ICP,Operator,none\n" + CLEAN_CSV,
        re.sub(r"(?<=\d)\n", ",\n", CLEAN_CSV),
        re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN_CSV),
        CLEAN_CSV.replace("class", "LABEL").rstrip(),
        CLEAN_CSV.replace("id,", "name,", 1),
        CLEAN_CSV.replace("b\n", "b\n,,mg/L,mg/L\n") + "Total,,6.75,3\n",
    ],
)
def test_read_gives_same_data_for_every_dialect(write_table, content):
    data = dp.read(write_table(content))
    assert_array_equal(data.X, CLEAN_VALUES)
    assert data.y.tolist() == ["Öl", "NA", "Öl", "NA"]
    assert data.ids.tolist() == ["007", "7", "1E5", "x"]
    assert data.feature_names == ("a", "b")


@pytest.mark.parametrize("name", ["sacurine", "meats_mir", "qsar_biodeg", "letter"])
def test_read_matches_pandas_on_public_tables(name):
    X, y, frame = read_shared_frame(name)
    data = dp.read(get_shared_table_path(name))
    assert_array_equal(data.X, X)
    assert data.y.tolist() == list(y)
    assert data.feature_names == tuple(X)
    assert (data.groups is not None) == ("group" in frame)
    assert (data.axis is not None) == (name == "meats_mir")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no data"),
        ("a,class\n", "no data"),
        (b"PK\x03\x04\x00\x00\x00", "is damaged, has a password, or is not a workbook"),
        (b"\n\n\xfe\xfe\x00\x00\x00\x01" * 9, "binary format"),
        (gzip.compress(CLEAN_CSV.encode())[:-9], "incomplete gzip"),
        ("\n\n" + CLEAN_CSV.replace("-1.25", ">LOD"), r"row 5: column 'a' holds '>LOD'.*`missing`"),
        (CLEAN_CSV.replace("4.5", "#DIV/0!"), r"row 5: column 'a' holds '#DIV/0!'"),
        (CLEAN_CSV.replace("4.5", "4_5"), "holds '4_5'"),
        (CLEAN_CSV.replace("4.5", "inf"), "row 5: column 'a' holds inf"),
        (CLEAN_CSV.replace("4.5", '"4,500"'), "thousands"),
        (SEMICOLON_CSV.replace("4,5", "4.500"), "one decimal mark"),
        (CLEAN_CSV.replace("4.5", "4,5"), "row 5: it has 5 cells where the header has 4"),
        (CLEAN_CSV.replace(",3,", ","), "row 4: it has 3 cells"),
        (CLEAN_CSV.replace("1E5", '"1E5'), "row 4: a quotation mark"),
        (CLEAN_CSV.replace("a,b", "a,a"), "more than one column named 'a'"),
        (CLEAN_CSV.replace("id,", "label,"), "Choose one with `label`"),
        (format_unquoted_csv(kind="aabb", site="xyxy", v=range(4)), "`label`: 'kind', 'site'"),
        (format_unquoted_csv(label=["oil", "Oil", "fat", "fat"], v=range(4)), "both 'Oil' and 'oil'"),
        (format_unquoted_csv(label=range(20), kind="ab" * 10, v=range(20)), "20 different values.*`label` 'kind'"),
        ("a,1.5\nb,2.5\na,3.5\nb,4.5\na,5.5\n", "needs one header row"),
        (
            format_unquoted_csv(label="aabb", group=["g", "", "h", ""], v=range(4)),
            "row 3: the column of 'group' is empty.*merged",
        ),
        (format_unquoted_csv(label="aabb", v=range(4), note=["x", '"', "y", '"']), "row 3: a quotation mark"),
        (format_unquoted_csv(label="aabb" * 3, Pb=["-"] * 9 + [0.1, 0.2, 0.3], v=range(12)), "column 'Pb' holds '-'"),
        ("class;v\na;987\nb;1.025\n", "decimal point or a thousands mark"),
        ("id,class,v\nw,a,1,5\nx,b,2,5\n", "row 2: it has 4 cells"),
        (format_unquoted_csv(label="aabb", note="wxyz"), "no numeric column"),
    ],
)
def test_read_explains_invalid_table(write_table, content, message):
    with pytest.raises(dp.InputError, match=message):
        dp.read(write_table(content))


@pytest.mark.parametrize(
    ("content", "options", "expected_values"),
    [
        ("class;v\na;987\nb;1.025\n", {"decimal": "comma"}, [987, 1025]),
        ("class;v\na;987\nb;1.025\n", {"decimal": "point"}, [987, 1.025]),
        ('class,v\na,987\nb,"1,025"\n', {"decimal": "point"}, [987, 1025]),
        ("class,v\na,-999\nb,-\nb,2\n", {"missing": ["-", "-999"]}, [2]),
        ("class,v,w\na,0,1\nb,-999,1\n", {"missing": "0"}, [np.nan, -999]),
        ("class;v\n" + "a;0\nb;0\n" * 200 + "b;0,5\n", {}, [0] * 400 + [0.5]),
        ("class v w\na 0,5 1,5\nb 1,25 2\n", {}, [0.5, 1.25]),
        ("class,a,b\nv,0.5,1.5\n", {"samples_in": "columns"}, [0.5, 1.5]),
        ("Oils,2026\nid,kind,v\nw,a,1\nx,a,2\ny,b,3\nz,b,4\n", {}, [1, 2, 3, 4]),
        ("Sample,p,q,r,s\nDiet,0,0,15,15\nv,1.5,2,3,4\nw,0.1,0.2,0.3,0.4\n", {}, [1.5, 2, 3, 4]),
    ],
)
def test_read_resolves_ambiguity_by_options_or_content(write_table, content, options, expected_values):
    assert_array_equal(dp.read(write_table(content), **options).X[:, 0], expected_values)
