"""A served model answers MLflow's requests, which it reads as `nnexp predict` reads a file."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowException
from mlflow.pyfunc import scoring_server

from nnexp.data.cells import plain
from nnexp.data.examples import Examples
from nnexp.data.formats.columns import refuse_other_input
from nnexp.data.formats.delimited import header_names
from nnexp.data.options import ReadOptions
from nnexp.data.reading import stream_batches
from nnexp.errors import NnexpError

_AS_SENT = "nnexp.as_sent"  # a key of a DataFrame's attrs


class ServedModel:
    """A ServedModel wraps one of nnexp's models for MLflow. Stored loaders import it from here."""

    def __init__(self, model: Any) -> None:
        _keep_requests_as_sent()
        self.model = model

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> list[Any]:
        """Return each text's label or, with the parameter `scores`, its label and its scores."""
        model = self.model
        with_scores = bool(params and params.get("scores"))
        try:
            if with_scores:
                model.task.require_classes("the parameter scores")
            labels, scores = model.answer(self._inputs(model_input))
        except NnexpError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error
        labels = plain(labels)
        if not with_scores:
            return labels
        return [
            {"label": label, "scores": dict(zip(model.classes, row, strict=True))}
            for label, row in zip(labels, scores.tolist(), strict=True)
        ]

    def _inputs(self, request: Any) -> Any:
        """Return what the model is to read, from the request as it was sent if that is known."""
        sent = getattr(request, "attrs", {}).get(_AS_SENT, request)
        if isinstance(sent, StringIO):
            return self._examples_in_csv(sent.getvalue())
        # MLflow makes an array of every JSON value, even of a single string.
        if isinstance(sent, Mapping):
            return {name: plain(values) for name, values in sent.items()}
        is_one_text = isinstance(sent, str) or getattr(sent, "ndim", None) == 0
        return [sent] if is_one_text else sent

    def _examples_in_csv(self, content: str) -> Examples:
        """Read a request as `nnexp predict` reads that file, but a lone column has any name."""
        model = self.model
        lines = content.lstrip("\ufeff \r\n").splitlines(keepends=True)
        names = header_names(lines[:1], ReadOptions())
        if len(names) == 1:
            refuse_other_input(names, "text", model.input_columns, is_only=True)
        options = ReadOptions("csv", text_column=names[0] if len(names) == 1 else None)
        with TemporaryDirectory() as scratch:
            file = Path(scratch, "request")
            file.write_bytes(content.encode())
            batches = stream_batches(file, options, model.input_columns, pairs=model.takes_pairs)
            try:
                return sum(batches, Examples([]))
            except NnexpError as error:
                raise NnexpError(str(error).replace(str(file), "The request")) from None


def _keep_requests_as_sent() -> None:
    """Have MLflow's server note on each frame what it was made from. The frame stays the same.

    pandas makes 7 of 007, nothing of null, and an index of whatever precedes a stray comma.
    """
    server: Any = scoring_server
    parse_csv: Callable[..., Any] = inspect.unwrap(server.parse_csv_input)
    parse_json: Callable[..., Any] = inspect.unwrap(server.dataframe_from_parsed_json)

    @wraps(parse_csv)
    def parse_and_keep_csv(csv_input: Any, schema: Any = None) -> Any:
        is_stream = hasattr(csv_input, "read")
        text = csv_input.read() if is_stream else Path(csv_input).read_text("utf-8")
        frame = parse_csv(StringIO(text), schema)
        frame.attrs[_AS_SENT] = StringIO(text)
        return frame

    @wraps(parse_json)
    def parse_and_keep_records(decoded_input: Any, pandas_orient: str, schema: Any = None) -> Any:
        frame = parse_json(decoded_input, pandas_orient, schema)
        if pandas_orient == "records":
            frame.attrs[_AS_SENT] = decoded_input
        return frame

    server.parse_csv_input = parse_and_keep_csv
    server.dataframe_from_parsed_json = parse_and_keep_records
