import itertools
import random
import re
import time

import numpy as np
import pytest

from decisionplane.exceptions import InputError
from decisionplane.io.spectra.jcamp import read_jcamp
from tests.helpers.public_tables import FORMATS_DIRECTORY, get_shared_format_path

REJECTED_FILES = {"ofid1": "NMR FID.*not a usable spectrum"}
FORMS = "AFFN", "EXPONENT", "PAC", "SQZ", "SQZDUP", "DIF", "DIFDUP"


def read_public_file(name):
    return get_shared_format_path(f"jcamp/{name}.jdx").read_bytes().decode("latin-1")


def encode_compressed_number(value, positive, negative):
    digits = str(abs(value))
    return (negative if value < 0 else positive)[int(digits[0])] + digits[1:]


def encode_line(values, form):
    if form in {"AFFN", "EXPONENT", "PAC"}:
        return "".join({"AFFN": " {}", "EXPONENT": " {:.12E}", "PAC": "{:+}"}[form].format(value) for value in values)
    words = [encode_compressed_number(value, "@ABCDEFGHI", "@abcdefghi") for value in values]
    if "DIF" in form:
        words[1:] = [encode_compressed_number(b - a, "%JKLMNOPQR", "%jklmnopqr") for a, b in itertools.pairwise(values)]
    if "DUP" in form:
        runs = [(word, len(list(run))) for word, run in itertools.groupby(words)]
        words = [
            word + (encode_compressed_number(count, " STUVWXYZs", "") if count > 1 else "") for word, count in runs
        ]
    return "".join(words)


def encode_spectrum(values, form, width=10, first=400.0, step=2.0, factor=0.5):
    values_per_line = width + 1 if "DIF" in form else width
    starts = list(range(0, len(values), width))
    if "DIF" in form and starts[-1] != len(values) - 1:
        starts.append(len(values) - 1)
    lines = [
        f"{first + step * index:.3f}" + encode_line(values[index : index + values_per_line], form) for index in starts
    ]
    ends = {"FIRSTX": first, "LASTX": first + step * (len(values) - 1), "FIRSTY": values[0] * factor}
    return format_block("\n".join(lines), NPOINTS=len(values), YFACTOR=factor, **ends)


def format_block(body, table="XYDATA=(X++(Y..Y))", **header):
    records = "".join(f"##{key}={value}\n" for key, value in header.items())
    return f"##TITLE=t\n##DATA TYPE=INFRARED SPECTRUM\n{records}##{table}\n{body}\n##END=\n"


def format_unit_axis_block(body, points, **header):
    return format_block(body, **{"FIRSTX": 1, "LASTX": points, "NPOINTS": points} | header)


def format_link_block(*blocks, declared=None):
    return f"##TITLE=all\n##DATA TYPE=LINK\n##BLOCKS={declared or len(blocks)}\n{''.join(blocks)}##END=\n"


NMR = """##TITLE=n
##DATA TYPE=NMR SPECTRUM
##NTUPLES=NMR SPECTRUM
##SYMBOL=X, R, I, N
##VAR_DIM=4, 4, 4, 2
##UNITS=HZ, ARBITRARY UNITS, ARBITRARY UNITS,
##FIRST=30, 2, 15, 1
##LAST=0, 8, 24, 2
##FACTOR=10, 2, 3, 1
##PAGE=N=1
##DATA TABLE=(X++(R..R)), XYDATA
3AJU
0D
##PAGE=N=2
##DATA TABLE=(X++(I..I)), XYDATA
3 5 6 7 8
##END NTUPLES=NMR SPECTRUM
##END=
"""
PEAKS = format_block("41,5 43,10;55, 6\n67,4", "PEAK TABLE=(XY..XY)", NPOINTS=4, FIRSTX=41, LASTX=67, FIRSTY=5)


@pytest.mark.parametrize(
    "name", sorted({path.stem for path in FORMATS_DIRECTORY.glob("jcamp/*.jdx")} - set(REJECTED_FILES))
)
def test_read_jcamp_matches_headers_of_public_files(name):
    text = read_public_file(name)
    spectra = read_jcamp(text, name)
    keys = "NPOINTS", "FIRSTX", "LASTX", "FIRSTY"
    headers = zip(*(map(float, re.findall(rf"##{key} *= *(\S+)", text)) for key in keys), strict=True)
    for spectrum, (points, first, last, first_y) in zip(spectra, headers, strict=True):
        assert len(spectrum.x) == len(spectrum.y) == points
        assert spectrum.x[[0, -1]] == pytest.approx([first, last])
        if name == "blckpac1":
            assert spectrum.y[-1] == pytest.approx(first_y, abs=0.01)
        else:
            assert spectrum.y[0] == pytest.approx(first_y, rel=2e-3 if spectrum.warnings else 1e-3)
        assert bool(spectrum.warnings) == (name == "jtpolysd")
        assert spectrum.is_peak_list == ("##PEAK TABLE" in text)
        assert all([spectrum.name, spectrum.x_label, spectrum.y_label, spectrum.fields["data type"]])


@pytest.mark.parametrize("name", REJECTED_FILES)
def test_read_jcamp_rejects_unsupported_public_files(name):
    with pytest.raises(InputError, match=f"^{name}.*{REJECTED_FILES[name]}"):
        read_jcamp(read_public_file(name), name)


def test_read_jcamp_gives_same_spectrum_for_each_encoding():
    first, *others = (read_jcamp(read_public_file(f"o0{number}"), "o")[0] for number in range(1, 6))
    assert all(np.array_equal(first.x, other.x) and np.array_equal(first.y, other.y) for other in others)
    corrected = read_public_file("jtpolysd").replace("2.3884185791", "2.384185791")
    assert np.array_equal(read_jcamp(corrected, "j")[0].y, read_jcamp(read_public_file("jtpolys"), "j")[0].y)


@pytest.mark.parametrize("form", FORMS)
def test_read_jcamp_round_trips_random_data(form):
    rng = np.random.default_rng(0)
    for _ in range(60):
        size = 10 ** rng.integers(0, 10)
        steps = rng.integers(-size, size + 1, rng.integers(1, 40))
        values = np.repeat(steps, rng.choice([1, 1, 2, 13], len(steps)))
        values = values.cumsum() if rng.random() < 0.5 else values
        first = rng.uniform(-500, 4000)
        step = rng.choice([-1.93, 0.25, 2])
        text = encode_spectrum(values.tolist(), form, int(rng.integers(1, 30)), first, step)
        (spectrum,) = read_jcamp(text.replace("\n", rng.choice(["\n", "\r", "\r\n"])), "f")
        assert np.array_equal(spectrum.y, values * 0.5)
        assert spectrum.x == pytest.approx(first + step * np.arange(len(values)))


@pytest.mark.parametrize(
    ("body", "y"),
    [
        ("1 1.5E+01 2e-1 3E2", [15, 0.2, 300]),
        ("1E5\n2E6\n3e7", [55, 56, -57]),
        ("1E5E6 E7", [55, 56, 57]),
        ("1.0E+00A1B2", [11, 22]),
        ("1 1,? 3 $$ note\n\n4 ?-5", [1, np.nan, 3, np.nan, -5]),
        ("1A?TB", [1, np.nan, np.nan, 2]),
        ("1AJ\n2BUK\n5D", [1, 2, 2, 2, 4]),
        ("1AJB\n4BJ", [1, 2, 2, 2, 3]),
        ("1A.1%.1T\n3A.3", [1.1, 1.2, 1.3]),
    ],
)
def test_read_jcamp_decodes_ambiguous_numbers(body, y):
    assert read_jcamp(format_unit_axis_block(body, len(y)), "f")[0].y == pytest.approx(y, nan_ok=True)


def test_read_jcamp_accepts_label_variants_comments_and_decimal_commas():
    text = (
        "##title = a b $$ c\n ##Data_Type=UV\n##=note\n##x-units=nm\n##Y UNITS= Abs\n##Spectrometer/Data System=Q\n"
        "##first x=1,5\n##LAST_X=3,5\n##n/points=3\n##YFACTOR=0,5\n##xy data=(X++(Y..Y))\n1.5 2 4 6\n##end=\n\x1a"
    )
    (spectrum,) = read_jcamp(text, "f")
    assert (spectrum.name, spectrum.x_label, spectrum.y_label) == ("a b", "nm", "Abs")
    assert (spectrum.fields["data type"], spectrum.fields["spectrometer/data system"]) == ("UV", "Q")
    assert (spectrum.x.tolist(), spectrum.y.tolist()) == ([1.5, 2.5, 3.5], [1, 2, 3])


@pytest.mark.parametrize(
    ("table", "body", "header"),
    [
        ("XYPOINTS=(XY..XY)", "1,2; 2.5,4\n7,6E0", {"FIRSTX": 2, "LASTX": 14}),
        ("PEAK TABLE=(XYW..XYW)", "1,2,9 2.5,4,9 7,6,9", {"FIRSTX": "0.0", "LASTX": 100, "FIRSTY": 0.001}),
        ("PEAK TABLE=(XYM)", "(1,2,S)\n(2.5,4,D)\n(7,6, M)", {}),
    ],
)
def test_read_jcamp_reads_point_groups(table, body, header):
    (spectrum,) = read_jcamp(format_block(body, table, XFACTOR=2, YFACTOR=0.5, **header), "f")
    assert (spectrum.x.tolist(), spectrum.y.tolist(), spectrum.is_peak_list) == ([2, 5, 14], [1, 2, 3], "PEAK" in table)


def test_read_jcamp_skips_non_spectrum_blocks():
    structure = "##TITLE=s\n##JCAMP-CS=3.7\n##ATOMLIST=\n1 C\n##END=\n"
    assignments = format_block("(1,2,<1>)", "PEAK ASSIGNMENTS=(XYA)")
    with_peaks = format_unit_axis_block("1 1 2 3", 3).replace("##END", "##NPOINTS=1\n##PEAK TABLE=(XY..XY)\n3,3\n##END")
    text = format_link_block(structure, NMR.replace("SPECTRUM", "FID"), with_peaks, assignments, PEAKS)
    for file_text in (text, text.removesuffix("##END=\n")):
        assert [(len(spectrum.x), spectrum.is_peak_list) for spectrum in read_jcamp(file_text, "f")] == [
            (3, False),
            (4, True),
        ]


def test_read_jcamp_returns_real_page_of_ntuples():
    (spectrum,) = read_jcamp(NMR, "f")
    assert (spectrum.x.tolist(), spectrum.y.tolist()) == ([30, 20, 10, 0], [2, 4, 6, 8])
    assert (spectrum.x_label, spectrum.y_label) == ("HZ", "ARBITRARY UNITS")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no JCAMP-DX spectrum"),
        (format_unit_axis_block("1 1 2", 3), "line 6.*declares 3 points.*holds 2"),
        (format_unit_axis_block("", 3), "holds 0"),
        (format_unit_axis_block("1AJ\n2CJ", 3), "line 8: the Y check is 3.*ends at 2"),
        (format_unit_axis_block("1 1 2\n9 3", 3), "line 8.*X = 9.*at 3"),
        (format_unit_axis_block("1 1 2 3", 3, LASTX=1), "both 1"),
        (format_unit_axis_block("1 1 2 3", 3, FIRSTY="7.0"), "line 6: FIRSTY is 7"),
        (format_unit_axis_block("1 1 2 3", 3, YFACTOR=0), "YFACTOR is zero"),
        (format_unit_axis_block("1 1 2 3", 3, FIRSTX="low"), "FIRSTX is 'low'"),
        (format_unit_axis_block("1 1 2 3", 3, FIRSTX=""), "needs FIRSTX"),
        (format_unit_axis_block("1 1 2 3", 3, NPOINTS=2.5), "not a count"),
        (format_unit_axis_block("1 1 2\n3 é", 3), "line 8: 'é'"),
        (format_unit_axis_block("1 1 2.2.2 3", 3), "line 7.*malformed"),
        (format_unit_axis_block("1 1 1E+999 3", 3), "too large"),
        (format_unit_axis_block("1JJJ", 3), "DIF value"),
        (format_unit_axis_block("1U", 3), "DUP count"),
        (format_unit_axis_block("1 1 2 3", 3).replace("##END=", ""), "no ##END"),
        (format_unit_axis_block("1 1 2 3", 3).replace("##END=", "") + PEAKS, "##END"),
        (PEAKS.replace("##TITLE", "##NAME"), "##TITLE is missing"),
        (PEAKS.replace("67,4", "67"), "incomplete"),
        (PEAKS.replace("67,4", "97,4"), "LASTX is 67"),
        (format_link_block(PEAKS, declared=2), "BLOCKS is 2.*1 block"),
        (NMR.replace("SPECTRUM", "FID"), "FID"),
        (NMR.replace("I..I", "R..R"), "two-dimensional"),
        (NMR.replace("TYPE=NMR", "TYPE=nD NMR"), "two-dimensional"),
    ],
)
def test_read_jcamp_errors_name_cause(text, cause):
    with pytest.raises(InputError, match=f"^f.jdx.*{cause}"):
        read_jcamp(text, "f.jdx")


@pytest.mark.parametrize(
    "text",
    [
        format_unit_axis_block("1A", 10**12),
        format_unit_axis_block("1As99999999999", 3),
        format_link_block(*[format_unit_axis_block("1AZ000000", 8_000_000)] * 200),
    ],
    ids=["declared", "repeated", "total"],
)
def test_read_jcamp_enforces_point_limit_before_decoding(text):
    start = time.perf_counter()
    with pytest.raises(InputError, match="the limit is"):
        read_jcamp(text, "f")
    assert time.perf_counter() - start < 1


def generate_mutated_files(seed):
    rng = random.Random(seed)
    values = [5, 5, 5, 57, -3, 0, 1, 2, 3, 4, 500, -55] * 2
    originals = [
        *(encode_spectrum(values, form) for form in FORMS),
        NMR,
        PEAKS,
        format_link_block(PEAKS, encode_spectrum(values, "DIFDUP")),
    ]
    fragments = [*"\n\r ,;.+-?=#$()0159EeAJj%Ss\x00é", "", "##", "##END=\n", "##TITLE=\n", "E+99", "E-320", "9" * 400]
    while True:
        text = rng.choice(originals)
        for _ in range(rng.randint(1, 3)):
            index = rng.randrange(len(text) + 1)
            text = text[:index] + rng.choice(fragments) + text[index + rng.choice([0, 1, 1, 5, 40]) :]
        yield text


def is_read_successfully(text):
    try:
        spectra = read_jcamp(text, "f")
    except InputError as error:
        message = str(error)
    else:
        for spectrum in spectra:
            assert len(spectrum.x) == len(spectrum.y) > 0
            assert np.isfinite(spectrum.x).all()
            assert not np.isinf(spectrum.y).any()
        return True
    assert message.startswith("f")
    return False


def test_read_jcamp_reads_or_rejects_mutated_files():
    assert 0 < sum(map(is_read_successfully, itertools.islice(generate_mutated_files(0), 1500))) < 1500
