"""Source code is known by its syntax tree, so that rewording a comment changes nothing."""

import ast
import hashlib
from functools import cache

_DOCUMENTED = ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef


@cache
def syntax_hash(source: bytes) -> str:
    """Hash what Python source does, without its comments, its docstrings and its layout."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()


def _is_docstring(statement: ast.stmt) -> bool:
    """Say whether the statement is a bare string, such as that under a constant."""
    match statement:
        case ast.Expr(ast.Constant(str())):
            return True
    return False
