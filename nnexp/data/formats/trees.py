"""Bracketed trees with a label on every node, as in the Stanford Sentiment Treebank."""

import re

from nnexp.data.limits import MAX_NESTING, TOO_DEEP
from nnexp.errors import NnexpError
from nnexp.utils.wording import quote

# ASCII, because a no-break space belongs to its word.
TOKEN = re.compile(r"\(\s*([^\s()]*)|(\))|([^\s()]+)", re.ASCII)


def phrases(tree: str, every_node: bool) -> list[tuple[str, str]]:
    """The label and the words of the root, last, and if asked of each node under it."""
    words: list[str] = []
    open_nodes: list[tuple[str, int]] = []
    closed: list[tuple[str, int, int]] = []
    for label, closing, word in TOKEN.findall(tree):
        if label and (open_nodes or not closed):
            open_nodes.append((label, len(words)))
            if len(open_nodes) > MAX_NESTING:
                raise NnexpError(TOO_DEEP)
        elif word and open_nodes:
            words.append(word)
        elif closing and open_nodes:
            closed.append((*open_nodes.pop(), len(words)))
        else:
            break
    else:
        if closed and not open_nodes:
            nodes = closed if every_node else closed[-1:]
            return [(label, " ".join(words[start:end])) for label, start, end in nodes]
    raise NnexpError(f"is not one whole tree such as (3 (2 It) (3 works)): {quote(tree.strip())}.")
