"""Source code is known by its syntax tree, so that rewording a comment changes nothing."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache

_DOCUMENTED = ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef


@cache
def syntax_hash(source: bytes) -> str:
    """Hash what Python source does, without its comments, its docstrings and its layout."""
    return hashlib.sha256(ast.dump(syntax_tree(source)).encode()).hexdigest()


@cache
def syntax_tree(source: bytes) -> ast.Module:
    """Parse Python source, and leave out its docstrings."""
    tree = ast.parse(source)
    for node in statements_in(tree):
        if isinstance(node, _DOCUMENTED):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return tree


def statements_in(node: ast.AST) -> Iterator[ast.AST]:
    """Walk a tree as `ast.walk` does, but skip the expressions, which are most of it."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from statements_in(child)


def _is_docstring(statement: ast.stmt) -> bool:
    """Say whether the statement is a bare string, such as that under a constant."""
    match statement:
        case ast.Expr(ast.Constant(str())):
            return True
    return False
