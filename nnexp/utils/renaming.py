"""A released function keeps accepting the names that its arguments were released with."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def renamed_argument(old: str, new: str) -> Callable[[F], F]:
    """Return a decorator under which the keyword `old` means `new`."""

    def decorate(function: F) -> F:
        @wraps(function)
        def call(*args: Any, **keywords: Any) -> Any:
            if old in keywords:
                keywords[new] = keywords.pop(old)
            return function(*args, **keywords)

        return cast(F, call)

    return decorate
