"""This module makes the featurizer that `model/features` names, and fits it once per process."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Discriminator, Tag
from scipy.sparse import csr_matrix

from nnexp.data.examples import Inputs
from nnexp.errors import NnexpError
from nnexp.features.encoder import Encoder, EncoderSettings
from nnexp.features.featurizer import Featurizer, Numeric, NumericSettings
from nnexp.features.pairs import ComparedPair, OneOfPair, SimilarPair
from nnexp.features.sources import revision_of
from nnexp.features.terms import Terms, TermSettings
from nnexp.features.tokens import Tokenizer
from nnexp.utils.stopwatch import charge, paused

# The `strong` sweep has four kinds of features, each fitted on train and again with dev.
_CACHED_FITS = 8


def _kind(values: Any) -> str:
    """Return the tag of the class that checks these settings. Terms may have any name."""
    name = values.get("name") if isinstance(values, Mapping) else getattr(values, "name", None)
    return f"<{name}>" if name in ("numeric", "encoder") else "<terms>"


FeatureSettings = Annotated[
    Annotated[TermSettings, Tag("<terms>")]
    | Annotated[NumericSettings, Tag("<numeric>")]
    | Annotated[EncoderSettings, Tag("<encoder>")],
    Discriminator(_kind),
]


def make_featurizer(settings: FeatureSettings, tokenizer: Tokenizer, *, pairs: bool) -> Featurizer:
    match settings:
        case TermSettings(pair="first" | "second"):
            if not pairs:
                raise NnexpError(
                    f"model.features.pair={settings.pair} is for pairs: set data.pair_column."
                )
            return OneOfPair(settings, tokenizer)
        case TermSettings(pair="compare") if pairs:
            return ComparedPair(settings, tokenizer)
        case TermSettings(pair="similarity") if pairs:
            return SimilarPair(settings, tokenizer)
        case TermSettings():
            return Terms(settings, tokenizer)
        case NumericSettings():
            return Numeric()
        case EncoderSettings():
            return Encoder(settings, pairs=pairs)


def fit_featurizer(
    settings: FeatureSettings, tokenizer: Tokenizer, texts: Inputs
) -> tuple[Featurizer, csr_matrix]:
    """Return a fitted featurizer and the texts' rows. Jobs share them, so never write to them."""
    # An encoder's folder may have been replaced since an earlier job.
    revision = revision_of(settings.encoder) if isinstance(settings, EncoderSettings) else ""
    featurizer, rows, seconds = _fit_once(settings, tokenizer, texts, texts.are_pairs, revision)
    charge(featurizer, seconds)
    return featurizer, rows


def featurize(featurizer: Featurizer, texts: Sequence[str]) -> csr_matrix:
    """Return the texts' rows. Tuples are cached, since a split returns in every epoch and job."""
    if not isinstance(texts, tuple):
        return featurizer.transform(texts)
    rows, seconds = _transform_once(featurizer, texts)
    charge((featurizer, texts), seconds)
    return rows


@lru_cache(maxsize=_CACHED_FITS)
def _fit_once(
    settings: FeatureSettings,
    tokenizer: Tokenizer,
    texts: tuple[str, ...],
    pairs: bool,
    _revision: str,
) -> tuple[Featurizer, csr_matrix, float]:
    with paused() as watch:
        featurizer = make_featurizer(settings, tokenizer, pairs=pairs)
        rows = featurizer.fit(texts)
    return featurizer, rows, watch.seconds


@lru_cache(maxsize=2 * _CACHED_FITS)
def _transform_once(featurizer: Featurizer, texts: tuple[str, ...]) -> tuple[csr_matrix, float]:
    with paused() as watch:
        rows = featurizer.transform(texts)
    return rows, watch.seconds
