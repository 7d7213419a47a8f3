"""The `model/features` group: which featurizer a setting means, fitted once per process."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Discriminator, Tag
from scipy.sparse import csr_matrix

from nnexp.features.encoder import Encoder, EncoderSettings
from nnexp.features.featurizer import Featurizer
from nnexp.features.numeric import Numeric, NumericSettings
from nnexp.features.terms import Terms, TermSettings
from nnexp.features.tokens import Tokenizer

_RECENT = 4


def _kind(values: Any) -> str:
    name = values.get("name") if isinstance(values, Mapping) else getattr(values, "name", None)
    return f"<{name}>" if name in ("numeric", "encoder") else "<terms>"


FeatureSettings = Annotated[
    Annotated[TermSettings, Tag("<terms>")]
    | Annotated[NumericSettings, Tag("<numeric>")]
    | Annotated[EncoderSettings, Tag("<encoder>")],
    Discriminator(_kind),
]


def make_featurizer(settings: FeatureSettings, tokenizer: Tokenizer) -> Featurizer:
    match settings:
        case TermSettings():
            return Terms(settings, tokenizer)
        case NumericSettings():
            return Numeric()
        case EncoderSettings():
            return Encoder(settings)


@lru_cache(maxsize=_RECENT)
def fit_featurizer(
    settings: FeatureSettings, tokenizer: Tokenizer, texts: tuple[str, ...]
) -> tuple[Featurizer, csr_matrix]:
    """The rows are shared by every job that asks for them: read them, never write."""
    featurizer = make_featurizer(settings, tokenizer)
    return featurizer, featurizer.fit(texts)


def featurize(featurizer: Featurizer, texts: Sequence[str]) -> csr_matrix:
    """A data set's splits are tuples and come back every epoch and job, so those are kept."""
    if isinstance(texts, tuple):
        return _featurize_split(featurizer, texts)
    return featurizer.transform(texts)


@lru_cache(maxsize=2 * _RECENT)
def _featurize_split(featurizer: Featurizer, texts: tuple[str, ...]) -> csr_matrix:
    return featurizer.transform(texts)
