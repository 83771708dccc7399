"""The JCAMP-DX reader: it selects the table of each block, decodes it and checks it against the header."""

import re

import numpy as np

from decisionplane.exceptions import InputError
from decisionplane.io.limits import MAX_SPECTRUM_POINTS, check_limit
from decisionplane.io.spectra.asdf import check_point_count, decode_ordinates, decode_point_groups
from decisionplane.io.spectra.jcamp_records import TABLE_KEYS, Block, Record, Table, make_line_error, parse_blocks
from decisionplane.io.spectra.spectrum import Spectrum
from decisionplane.utils.arrays import Floats, Ints
from decisionplane.utils.formatting import format_count

_NON_FIELD_KEYS = {*TABLE_KEYS, "TITLE", "XUNITS", "YUNITS", "PAGE", "ENDNTUPLES"}
_FIELD_NAME_BY_KEY = {"DATATYPE": "data type", "DATACLASS": "data class"}
# The variable lists (X++(Y..Y)) and (XY..XY), in which a third value may be a width or a multiplicity.
_EVENLY_SPACED_PATTERN = re.compile(r"\((?P<x>\w)\+\+\((?P<y>\w)\.\.\.?(?P=y)\)\)?")
_POINT_GROUP_PATTERN = re.compile(r"\((?P<x>\w)(?P<y>\w)(?P<extra>[WM]?)(?:\.\.\.?(?P=x)(?P=y)(?P=extra))?\)")
_MULTIPLICITY_PATTERN = re.compile(r"(?<![^\s,])[A-Za-z]+")
# The NTUPLES record whose list of values supplies each record of a simple block.
_NTUPLES_X_KEYS = {"XUNITS": "UNITS", "XFACTOR": "FACTOR", "FIRSTX": "FIRST", "LASTX": "LAST"}
_NTUPLES_Y_KEYS = {"YUNITS": "UNITS", "YFACTOR": "FACTOR", "FIRSTY": "FIRST", "NPOINTS": "VARDIM"}
# Relative tolerances. Writers round or truncate the header's numbers, or compute them in single precision.
_X_TOLERANCE = 1e-6
_Y_TOLERANCE = 1e-3
# A smaller relative error of scale, as from a mistyped factor, gives a warning rather than an error.
_MAX_Y_SCALE_ERROR = 5e-3
# Some writers start a DIF line with the X of its first new point, not with that of its Y check.
_MAX_X_OFFSET_IN_INTERVALS = 1.5


def read_jcamp(text: str, source: str) -> list[Spectrum]:
    """Return a spectrum for each data block of `text`. An NMR FID is skipped if the file also holds a spectrum."""
    tables = []
    has_fid = False
    for block in parse_blocks(text, source):
        if not block.has_table:
            continue
        table = _select_main_table(block, source)
        if re.search(r"\bFID\b", _get_data_type(table)):
            has_fid = True
        elif table.record.key == "DATATABLE":
            tables.append(_extract_real_page(table, block))
        else:
            tables.append(table)
    declared_count = sum(table.parse_count("NPOINTS") or 0 for table in tables)
    check_limit(source, declared_count, MAX_SPECTRUM_POINTS, "points")
    spectra = []
    point_count = 0
    for table in tables:
        spectrum = _decode_spectrum(table)
        point_count += len(spectrum.x)
        check_limit(source, point_count, MAX_SPECTRUM_POINTS, "points")
        if len(spectrum.x):
            spectra.append(spectrum)
    if has_fid and not spectra:
        raise InputError(
            f"{source} holds an NMR FID, a signal in time, which is not a usable spectrum. "
            "Transform and phase it in the NMR software, and export the spectrum."
        )
    if not spectra:
        raise InputError(f"{source} holds no JCAMP-DX spectrum: no ##XYDATA, ##XYPOINTS or ##PEAK TABLE with points.")
    return spectra


def _get_data_type(table: Table) -> str:
    """Return the values of DATA TYPE and NTUPLES together, in upper case."""
    return f"{table.get_text('DATATYPE')} {table.get_text('NTUPLES')}".upper()


def _select_main_table(block: Block, source: str) -> Table:
    """Return the curve of `block` or, if it has none, its peak table."""
    table_records = [record for record in block.records if record.key in TABLE_KEYS]
    curve_records = [record for record in table_records if record.key != "PEAKTABLE"]
    candidates = curve_records or table_records
    if len(candidates) > 1 and any(record.key != "DATATABLE" for record in candidates):
        raise make_line_error(source, candidates[1].line_number, "the block has a second table of points")
    header = block.build_header(candidates[0])
    fields = {"data type": ""}
    for key, record in header.items():
        if key not in _NON_FIELD_KEYS:
            name = _FIELD_NAME_BY_KEY.get(key) or " ".join(record.label.lower().split())
            fields[name] = record.value.strip()
    return Table(source, candidates[0], header, fields)


def _get_variable_list(table_record: Record) -> str:
    """Return the first line of a table, such as (X++(Y..Y)), in upper case and without spaces."""
    first_line = table_record.value.partition("\n")[0]
    return "".join(first_line.upper().split())


def _match_variable_list(table_record: Record, source: str) -> re.Match[str]:
    """Return the match of a table's variable list with one of the two supported patterns."""
    variable_list = _get_variable_list(table_record)
    match = _EVENLY_SPACED_PATTERN.match(variable_list) or _POINT_GROUP_PATTERN.match(variable_list)
    if match is None:
        cause = f"the variable list {variable_list[:40]!r} is neither (X++(Y..Y)) nor (XY..XY)"
        raise make_line_error(source, table_record.line_number, cause)
    return match


def _extract_real_page(table: Table, block: Block) -> Table:
    """Return the one real-valued page of an NTUPLES block, with the header that a simple block would have."""
    page = _select_real_page(table, block)
    header = block.build_header(page)
    variables = _match_variable_list(page, table.source)
    symbols = [symbol.strip() for symbol in table.get_text("SYMBOL").upper().split(",")]
    for symbol, list_keys in ((variables["x"], _NTUPLES_X_KEYS), (variables["y"], _NTUPLES_Y_KEYS)):
        if symbol not in symbols:
            raise table.make_error("SYMBOL", f"SYMBOL does not list the table's variable {symbol}")
        column = symbols.index(symbol)
        for key, list_key in list_keys.items():
            cells = table.get_text(list_key).split(",")
            has_value = column < len(cells) and cells[column].strip() != ""
            is_declared_by_page = key == "NPOINTS" and key in header
            if has_value and not is_declared_by_page:
                header[key] = table.header[list_key]._replace(value=cells[column])
    return Table(table.source, page, header, table.fields)


def _select_real_page(table: Table, block: Block) -> Record:
    """Return the only real-valued DATA TABLE of an NTUPLES block. Raise an InputError for two-dimensional data."""
    pages = [record for record in block.records if record.key == "DATATABLE"]
    dimension_count = table.parse_count("NUMDIM") or 1
    is_multidimensional = dimension_count > 1 or bool(re.match(r"[2-9N]-?D\b", table.get_text("DATATYPE").upper()))
    # In NMR, I is the imaginary part; elsewhere it may be the intensity.
    if "NMR" in _get_data_type(table) and not is_multidimensional:
        pages = [page for page in pages if _match_variable_list(page, table.source)["y"] != "I"]
    if is_multidimensional or len(pages) > 1:
        raise InputError(
            f"{table.source} holds two-dimensional data (NTUPLES with {format_count(len(pages), 'page')}), "
            "which is not one spectrum. Export a single trace."
        )
    if not pages:
        raise table.make_error("NTUPLES", "the NMR spectrum has no real page")
    return pages[0]


def _decode_spectrum(table: Table) -> Spectrum:
    """Return the spectrum in `table`, which has no points if the table is empty."""
    body = table.record.value.partition("\n")[2]
    is_peak_list = table.record.key == "PEAKTABLE" or "PEAK" in _get_variable_list(table.record)
    if not body.strip() and not table.parse_count("NPOINTS"):
        x = y = np.empty(0)
    else:
        variables = _match_variable_list(table.record, table.source)
        if variables.re is _EVENLY_SPACED_PATTERN:
            x, y = _decode_evenly_spaced_points(table, body)
        else:
            x, y = _decode_listed_points(table, body, variables["extra"], is_peak_list)
    return Spectrum(
        name=table.get_text("TITLE"),
        x=x,
        y=y,
        x_label=table.get_text("XUNITS"),
        y_label=table.get_text("YUNITS"),
        is_peak_list=is_peak_list,
        fields=table.fields,
        warnings=tuple(table.warnings),
    )


def _decode_evenly_spaced_points(table: Table, body: str) -> tuple[Floats, Floats]:
    """Return x and y of an (X++(Y..Y)) table. x comes from the header, and each line's X is checked against it."""
    first = table.parse_required_number("FIRSTX")
    last = table.parse_required_number("LASTX")
    point_count = table.parse_count("NPOINTS")
    if not point_count:
        raise table.make_error("NPOINTS", "the table has points, but NPOINTS is zero or missing")
    if point_count > 1 and first.value == last.value:
        raise table.make_error("LASTX", f"FIRSTX and LASTX are both {first.value:g}")
    ordinates = decode_ordinates(body, table.source, table.record.line_number + 1, point_count)
    x = np.linspace(first.value, last.value, point_count)
    x_factor = table.parse_factor("XFACTOR")
    actual_x = ordinates.line_x * x_factor
    expected_x = x[ordinates.line_start_indices]
    deviations = abs(actual_x - expected_x)
    tolerance = _MAX_X_OFFSET_IN_INTERVALS * abs(last.value - first.value) / max(point_count - 1, 1)
    tolerance += _X_TOLERANCE * max(abs(first.value), abs(last.value))
    if (deviations > tolerance).any():
        header_rounding = min(first.resolution, last.resolution) / 2
        rounding = np.maximum(_estimate_resolutions(ordinates.line_x) * abs(x_factor), header_rounding)
        is_inconsistent = deviations > tolerance + rounding
        if is_inconsistent.any():
            index = is_inconsistent.argmax()
            cause = (
                f"the line starts at X = {actual_x[index]:.8g}, "
                f"but FIRSTX, LASTX and NPOINTS put that point at {expected_x[index]:.8g}"
            )
            raise make_line_error(table.source, ordinates.line_numbers[index], cause)
    _check_first_y(table, x, ordinates.y)
    return x, ordinates.y * table.parse_factor("YFACTOR")


def _estimate_resolutions(values: Floats) -> Floats:
    """Return one unit in the last decimal that each value needs: at most 1, and 0 beyond seven decimals."""
    scales = 10.0 ** np.arange(8)[:, None]
    is_representable = np.rint(values * scales) / scales == values
    return np.asarray((is_representable / scales).max(axis=0))


def _decode_listed_points(table: Table, body: str, extra_variable: str, is_peak_list: bool) -> tuple[Floats, Floats]:
    """Return x and y of an (XY..XY) table. An `extra_variable`, "W" or "M", is a third value that is discarded."""
    if extra_variable == "M":
        body = _MULTIPLICITY_PATTERN.sub("0", body)
    body = body.replace("(", " ").replace(")", " ")
    values_per_point = 3 if extra_variable else 2
    points, line_numbers = decode_point_groups(body, table.source, table.record.line_number + 1, values_per_point)
    declared_count = table.parse_count("NPOINTS")
    if declared_count is not None:
        check_point_count(table.source, table.record.line_number, len(points), declared_count)
    x = points[:, 0] * table.parse_factor("XFACTOR")
    y = points[:, 1] * table.parse_factor("YFACTOR")
    if len(x) == 0:
        return x, y
    starts_at_first_x = _check_x_range(table, points[:, 0], line_numbers, is_peak_list)
    if starts_at_first_x:
        _check_first_y(table, x, points[:, 1])
    return x, y


def _check_x_range(table: Table, unscaled_x: Floats, line_numbers: Ints, is_peak_list: bool) -> bool:
    """Check the first and last point against FIRSTX and LASTX, and return whether the first agrees with FIRSTX.

    For a peak list, FIRSTX and LASTX may instead be the scanned range.
    """
    x_factor = table.parse_factor("XFACTOR")
    endpoints = [("FIRSTX", 0, table.parse_number("FIRSTX")), ("LASTX", -1, table.parse_number("LASTX"))]
    limits = [number.value for _, _, number in endpoints if number is not None]
    starts_at_first_x = True
    for key, index, number in endpoints:
        if number is None:
            continue
        x = unscaled_x[index] * x_factor
        rounding = number.resolution + _estimate_resolutions(unscaled_x[[index]])[0] * abs(x_factor) / 2
        if abs(x - number.value) <= rounding + _X_TOLERANCE * abs(number.value):
            continue
        is_in_range = len(limits) < 2 or min(limits) <= x <= max(limits)
        if not (is_peak_list and is_in_range):
            cause = f"{key} is {number.value:.8g}, but that point, on line {line_numbers[index]}, is {x:.8g}"
            raise table.make_error(key, cause)
        if key == "FIRSTX":
            starts_at_first_x = False
    return starts_at_first_x


def _check_first_y(table: Table, x: Floats, unscaled_y: Floats) -> None:
    """Compare the first Y with FIRSTY. A small error adds to `table.warnings`, and a large one raises InputError."""
    first_y = table.parse_number("FIRSTY")
    if first_y is None or np.isnan(unscaled_y[0]):
        return
    y_factor = table.parse_factor("YFACTOR")
    rounding = first_y.resolution + _estimate_resolutions(unscaled_y[:1])[0] * abs(y_factor)
    tolerance = rounding + _Y_TOLERANCE * abs(first_y.value)
    # PerkinElmer's UV software gives the Y at the lowest X, even when the table ends there.
    candidates = unscaled_y[[0, int(x.argmin())]] * y_factor
    error = np.fmin.reduce(abs(candidates - first_y.value))
    if error <= tolerance:
        return
    cause = f"FIRSTY is {first_y.value:.8g}, but the first Y times YFACTOR is {candidates[0]:.8g}"
    if error > _MAX_Y_SCALE_ERROR * abs(first_y.value):
        raise table.make_error("FIRSTY", cause)
    table.warnings.append(f"{cause}, which is {100 * error / abs(first_y.value):.2g} % off")
