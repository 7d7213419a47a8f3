"""Lets MLflow load and serve an nnexp classifier. A copy of this file lies in every logged model.

A process imports it once for all its models, so it is not named as format 1's `nnexp_loader` is.
"""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import wraps
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowException
from mlflow.pyfunc import scoring_server

_AS_SENT = "nnexp.as_sent"


class ServedClassifier:
    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> list[Any]:
        from nnexp.data.cells import plain
        from nnexp.errors import NnexpError

        model = self.classifier
        try:
            scores = model.predict_proba(self._texts(model_input))
        except NnexpError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error
        labels = plain(model.labels_for(scores))
        if not (params or {}).get("scores"):
            return labels
        return [
            {"label": label, "scores": dict(zip(model.classes, row, strict=True))}
            for label, row in zip(labels, scores.tolist(), strict=True)
        ]

    def _texts(self, request: Any) -> Any:
        from nnexp.data.cells import plain

        sent = getattr(request, "attrs", {}).get(_AS_SENT, request)
        if isinstance(sent, StringIO):
            return self._texts_in_csv(sent.getvalue())
        # MLflow makes an array of every JSON value, even of a single string.
        if isinstance(sent, Mapping):
            return {name: plain(values) for name, values in sent.items()}
        return [sent] if isinstance(sent, str) or getattr(sent, "ndim", None) == 0 else sent

    def _texts_in_csv(self, content: str) -> list[str]:
        """As `nnexp predict` reads that file, but a lone column may have any name."""
        from nnexp.data.formats.delimited import header_names
        from nnexp.data.options import ReadOptions
        from nnexp.data.reading import stream_examples
        from nnexp.errors import NnexpError

        model = self.classifier
        names = header_names(content.lstrip("\ufeff \r\n").splitlines(True)[:1], ReadOptions())
        options = ReadOptions("csv", text_column=names[0] if len(names) == 1 else None)
        with TemporaryDirectory() as scratch:
            (file := Path(scratch, "request")).write_bytes(content.encode())
            examples = stream_examples(file, options, model.text_columns, pairs=model.takes_pairs)
            try:
                return [text for _, text in examples]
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
    def noting_csv(csv_input: Any, schema: Any = None) -> Any:
        is_stream = hasattr(csv_input, "read")
        text = csv_input.read() if is_stream else Path(csv_input).read_text("utf-8")
        frame = parse_csv(StringIO(text), schema)
        frame.attrs[_AS_SENT] = StringIO(text)
        return frame

    @wraps(parse_json)
    def noting_records(decoded_input: Any, pandas_orient: str, schema: Any = None) -> Any:
        frame = parse_json(decoded_input, pandas_orient, schema)
        if pandas_orient == "records":
            frame.attrs[_AS_SENT] = decoded_input
        return frame

    server.parse_csv_input, server.dataframe_from_parsed_json = noting_csv, noting_records


def _load_pyfunc(path: str) -> ServedClassifier:
    # Last on the path, so that an installed nnexp is never shadowed by this partial copy.
    sys.path.append(str(Path(path, "code", "source.zip").resolve()))
    from nnexp.models.folder import load_model

    _keep_requests_as_sent()
    return ServedClassifier(load_model(Path(path), trust_code=True))
