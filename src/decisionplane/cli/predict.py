"""The `predict` command."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from decisionplane.cli.messages import translate_parameters
from decisionplane.data.dataset import Dataset
from decisionplane.io.chunks import read_chunks
from decisionplane.io.options import ReadOptions
from decisionplane.model.model import Model, load_model
from decisionplane.model.serialization import MODEL_FILE_NAME
from decisionplane.report.text.prediction import PredictionSummary
from decisionplane.utils.csv_format import format_csv, format_text_cells
from decisionplane.utils.files import check_file_type, check_not_input, encode_for_excel, write_file

# A file without this header cannot equal the output, so it is refused before any row is predicted.
_PREDICTIONS_HEADER = "id,predicted,distance,status,reason"


def run_predict_command(
    model_path: Path, data_path: Path, *, output_path: Path | None, overwrite: bool, read_options: dict[str, Any]
) -> None:
    """Write the predictions as CSV to `output_path` or standard output, and a summary to standard error."""
    model = load_model(model_path)
    options = ReadOptions.from_keywords(**read_options)
    summary = PredictionSummary(model)
    csv_chunks = _generate_csv_chunks(model, data_path, options, summary)
    if output_path:
        input_paths = [data_path, model_path, model_path / MODEL_FILE_NAME, Path(options.labels or data_path)]
        check_not_input(output_path, "--out", input_paths)
        if not overwrite:
            check_file_type(output_path, _PREDICTIONS_HEADER, "predictions")
        write_file(output_path, csv_chunks, overwrite=overwrite)
        print(f"Written to {output_path}.", file=sys.stderr)
    else:
        _write_to_stdout(csv_chunks)
    for line in summary.format_lines():
        print(translate_parameters(line), file=sys.stderr)


def _generate_csv_chunks(
    model: Model, data_path: Path, options: ReadOptions, summary: PredictionSummary
) -> Iterator[str]:
    """Yield the CSV text of the predictions for each chunk of the file, and add the chunk to `summary`."""
    for chunk_index, data in enumerate(read_chunks(data_path, model, options)):
        assessment = model.assess(_translate_row_errors(data))
        summary.add_chunk(data, assessment)
        columns = {"id": format_text_cells(data.row_names.tolist())} | assessment.to_csv_columns()
        is_first_chunk = chunk_index == 0
        yield format_csv(columns, is_first_chunk)


def _translate_row_errors(data: Dataset) -> Dataset:
    """Return `data` with flags in place of parameter names in its row errors, which fill the `reason` column."""
    if not data.row_errors:
        return data
    return replace(data, row_errors={row: translate_parameters(message) for row, message in data.row_errors.items()})


def _write_to_stdout(csv_chunks: Iterable[str]) -> None:
    for text in csv_chunks:
        # Output that is redirected to a new file may be opened in Excel, which needs a byte order mark.
        is_start_of_file = not sys.stdout.isatty() and sys.stdout.seekable() and sys.stdout.tell() == 0
        sys.stdout.buffer.write(encode_for_excel(text) if is_start_of_file else text.encode())
        sys.stdout.flush()
