import itertools
import random

import numpy as np
import pytest

from decisionplane.exceptions import InputError
from decisionplane.io.spectra import two_column
from decisionplane.io.spectra.two_column import read_two_columns

X = [400.5 + 2 * index for index in range(8)]
Y = [0.25, -1.5, 3, 0.125, 7.5, 2, 0.75, 1.25]


def format_points(template="{},{}", decimal_mark=".", x=X, y=Y):
    return "".join(
        template.format(*(str(value).replace(".", decimal_mark) for value in pair)) + "\n"
        for pair in zip(x, y, strict=True)
    )


def replace_line(line, text, template="{},{}"):
    lines = format_points(template).splitlines()
    lines[line - 1] = text
    return "\n".join(lines)


TAB_SEPARATED = format_points("{}\t{}")
NO_LABELS = ("", "")
EXPORTS = {
    "opus": (TAB_SEPARATED, NO_LABELS),
    "omnic": (format_points("{}e+000;{}E+000", ","), NO_LABELS),
    "perkinelmer csv": ("Created as New Dataset,Sample 1\ncm-1,%T\n" + format_points(), ("cm-1", "%T")),
    "perkinelmer asc": ("PE UV\n#GR\nNM\n1,0\n0,0\n400,5\n2,0\n8\n#DATA\n" + format_points("{}\t{}", ","), NO_LABELS),
    "jasco": (
        "XUNITS\t1/CM\nYUNITS\tABSORBANCE\nNPOINTS\t   8\nXYDATA\n"
        f"{TAB_SEPARATED}\n##### Extended Information\nScans\t16\n",
        ("1/CM", "ABSORBANCE"),
    ),
    "shimadzu": ('"a - RawData"\n"Wavelength nm.","Abs."\n' + format_points(), ("Wavelength nm.", "Abs.")),
    "cary": (
        f"s1,,\nWavelength (nm),Abs,\n{format_points('{},{},')}\ns1,\nStart (nm)  800\n1,2\n",
        ("Wavelength (nm)", "Abs"),
    ),
    "ocean": (
        f"Number of Pixels in Spectrum: 8\n>>>>>Begin Spectral Data<<<<<\n{TAB_SEPARATED}>>>>>End<<<<<\n",
        NO_LABELS,
    ),
    "renishaw": ("#Wave\t\t#Intensity\n" + TAB_SEPARATED, ("Wave", "Intensity")),
    "rruff": (f"##NAMES=Quartz\n##LOCALITY=Linopolis, Brazil\n{format_points('{}, {}')}##END=\n\n", NO_LABELS),
    "excel": ("sep=;\nnm;A\n" + format_points("{};{};;", ",") + ";;;\n", ("nm", "A")),
    "quoted": ('"x, nm","y"\n' + format_points('"{}","{}"', ","), ("x, nm", "y")),
    "padded": ("Shift (cm-1) Counts\n" + format_points("   {}    {} \n", ",") + "\x1a", ("Shift (cm-1)", "Counts")),
    "strays": (f"1 2\nby us\n{format_points('{} {}')}the very end\n3 4\n", ("by", "us")),
    "count and date": (f"8\n{format_points()}2020-01-31 12:30\n", NO_LABELS),
    "strays set apart": (f"1,2\n\n{format_points()}\n3000,4\n", NO_LABELS),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_read_two_columns_reads_instrument_exports(name):
    text, labels = EXPORTS[name]
    spectrum = read_two_columns(text, "f")
    assert (spectrum.x.tolist(), spectrum.y.tolist()) == (X, Y)
    assert (spectrum.name, spectrum.x_label, spectrum.y_label) == ("", *labels)


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", " , ", "; "])
def test_read_two_columns_round_trips_random_data(separator):
    rng = random.Random(0)
    for _ in range(60):
        decimal_mark = rng.choice(".,")
        style = rng.choice(["{!r}", "{:.17e}", "{:+.17E}"])
        quote = '"' if rng.random() < 0.3 or decimal_mark in separator else ""
        x = sorted((rng.uniform(-100, 4000) for _ in range(rng.randint(5, 40))), reverse=rng.random() < 0.5)
        y = [
            np.nan if index and rng.random() < 0.1 else rng.gauss(0, 10 ** rng.randint(-8, 8))
            for index in range(len(x))
        ]
        markers = ["NaN", "NA", "nan"] if separator == " " else ["NaN", "NA", "nan", ""]
        missing_marker = rng.choice(markers)
        cells = [
            [style.format(value).replace(".", decimal_mark) if value == value else missing_marker for value in row]
            for row in zip(x, y, strict=True)
        ]
        end = rng.choice(["", separator]) + rng.choice(["\n", "\r", "\r\n", "\n\n"])
        body = "".join(separator.join(quote + cell + quote for cell in row) + end for row in cells)
        text = rng.choice(["", "Gain 4\n17\nµ data\n"]) + body + rng.choice(["", "Done at 12:30\n"])
        spectrum = read_two_columns(text, "f")
        assert spectrum.x.tolist() == x
        assert np.array_equal(spectrum.y, y, equal_nan=True)


def test_read_two_columns_reads_three_decimals_as_decimals():
    text = format_points("{},000\t{},125", x=range(400, 408), y=range(90, 98))
    assert read_two_columns(text, "f").y[0] == 90.125


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no lines of two numbers"),
        ("1\n2\n3\n4\n5\n6\n", "no lines of two numbers"),
        (format_points(x=X[:4], y=Y[:4]), "line 1 .*4 points"),
        (format_points() + "second\n" + format_points(), "line 9 .*two blocks"),
        (format_points() + "\n" + format_points(), "line 10 .*two blocks"),
        (format_points("{},{},1"), "line 1 .*3 numeric columns"),
        (format_points("{},{}", ","), "line 1 .*decimal commas"),
        (format_points(y=[""] * 8), "every y value is missing"),
        (replace_line(3, "404.5,inf"), "line 3 .*infinite"),
        (replace_line(8, "414.5,1e999"), "line 8 .*infinite"),
        (replace_line(3, "402.5,1"), "line 3 .*repeats"),
        (replace_line(8, "414.5;1,5", "{};{}"), "line 8 .*ambiguous"),
        (replace_line(8, "1,414.5\t1", "{}\t{}"), "line 8 .*ambiguous"),
        (format_points("{}\t{}", x=range(8), y=["987", "1,234"] * 4), "line 2 .*thousands"),
        (format_points("{};{}", x=range(8), y=["987", "1.234"] * 4), "line 2 .*thousands"),
        (replace_line(8, "41"), "line 8 "),
        (replace_line(1, "4x0.5,1"), "line 1 "),
        (replace_line(1, ",1"), "line 1 "),
        (replace_line(8, "?14.5,1"), "line 8 "),
        (replace_line(3, "40\n4.5,1"), "line 3 "),
        ("NPOINTS,9\nXYDATA\n" + format_points(), "line 1 .*holds 8"),
    ],
)
def test_read_two_columns_errors_name_line_and_cause(text, cause):
    with pytest.raises(InputError, match=f"^f.csv.*{cause}"):
        read_two_columns(text, "f.csv")


@pytest.mark.parametrize("line", range(1, 9))
@pytest.mark.parametrize("damage", ["{},overflow", "{}", "{},1,2", "{},1.2.3", "{};1", "{} 1"])
def test_read_two_columns_rejects_malformed_line(line, damage):
    with pytest.raises(InputError, match=f"line {line} "):
        read_two_columns(replace_line(line, damage.format(X[line - 1])), "f")


def test_read_two_columns_enforces_point_limit(monkeypatch):
    monkeypatch.setattr(two_column, "MAX_SPECTRUM_POINTS", 7)
    with pytest.raises(InputError, match="8 points; the limit is 7"):
        read_two_columns(format_points(), "f")


def generate_mutated_files(seed):
    rng = random.Random(seed)
    originals = [text for text, _ in EXPORTS.values()]
    fragments = [*'\n\r\t ,;."+-#019eE_\x00\x0c\x1c\x85\xa0é٣', "", '""', "nan", "inf", "e308", "e-320", "9" * 400]
    while True:
        text = rng.choice(originals)
        for _ in range(rng.randint(1, 3)):
            index = rng.randrange(len(text) + 1)
            text = text[:index] + rng.choice(fragments) + text[index + rng.choice([0, 0, 1, 1, 5, 40]) :]
        yield text


def is_read_successfully(text):
    try:
        spectrum = read_two_columns(text, "f")
    except InputError as error:
        message = str(error)
    else:
        x, y = spectrum.x, spectrum.y
        assert len(x) == len(y) >= 5
        assert (x[1:] > x[:-1]).all() or (x[1:] < x[:-1]).all()
        assert np.isfinite(x).all()
        assert not np.isinf(y).any()
        return True
    assert message.startswith("f")
    return False


def test_read_two_columns_reads_or_rejects_mutated_files():
    assert 0 < sum(map(is_read_successfully, itertools.islice(generate_mutated_files(0), 1500))) < 1500
