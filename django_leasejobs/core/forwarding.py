"""How a decorator's wrapper passes its `*args` and `**kwargs` on, read from its source.

`functools.wraps` gives every wrapper the signature of the function inside, even one that supplies
or consumes arguments. Calling the wrapper to find out would run the project's code.
"""

import ast
import inspect
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_READING_METHODS = {"copy", "get", "items", "keys", "values"}
_READING_CALLS = {"debug", "dict", "error", "exception", "format", "info", "len", "log", "print"}
_READING_CALLS |= {"repr", "sorted", "str", "warning"}
_READING_NODES = (ast.Compare, ast.Dict, ast.FormattedValue, ast.If, ast.IfExp, ast.Tuple)


class Forwarding(NamedTuple):
    # How many arguments the wrapper puts before `*args`. None means that this is not known.
    leading: int | None = 0
    # The keywords that it adds to every call.
    keywords: frozenset[str] = frozenset()
    # Whether it changes nothing else.
    exact: bool = True
    # Whether it may store into `kwargs`, as one does that renames an argument.
    renames: bool = False


UNCHANGED = Forwarding()
UNKNOWN = Forwarding(leading=None, exact=False, renames=True)


@lru_cache(maxsize=256)
def read(code: CodeType, inner: frozenset[str], args: str | None, kwargs: str | None) -> Forwarding:
    """Read a wrapper. `inner` has its names for the function inside."""
    parents = {
        child: node
        for statement in _statements(code)
        for node in ast.walk(statement)
        for child in ast.iter_child_nodes(node)
    }
    names = [node for node in parents if isinstance(node, ast.Name)]
    shapes = set()
    for node, parent in parents.items():
        if isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in inner:
            if isinstance(parent, ast.Call) and parent.func is node:
                shapes.add(_shape(parent, args, kwargs))
            elif not isinstance(parent, ast.Attribute | ast.FormattedValue):
                return UNKNOWN  # Other code gets the function, and may call it in any way.
    rebinds_args = any(name.id == args and not isinstance(name.ctx, ast.Load) for name in names)
    if rebinds_args or len({shape.leading for shape in shapes}) != 1:
        return UNKNOWN
    uses = {_use(name, parents[name]) for name in names if name.id == kwargs} - {"reads"}
    first, *others = shapes
    return Forwarding(
        leading=first.leading,
        keywords=first.keywords.intersection(*(shape.keywords for shape in others)),
        exact=first.exact and not others and not uses,
        renames="stores" in uses or any(shape.renames for shape in shapes),
    )


def _statements(code: CodeType) -> list[ast.stmt]:
    try:
        source = inspect.getsource(code)
        indented = source[:1].isspace()
        top = ast.parse(f"if True:\n{source}" if indented else source).body[0]
    except (OSError, SyntaxError, IndexError):
        return []
    top = top.body[0] if isinstance(top, ast.If) and indented else top
    return top.body if isinstance(top, ast.FunctionDef | ast.AsyncFunctionDef) else [top]


def _shape(call: ast.Call, args: str | None, kwargs: str | None) -> Forwarding:
    """What one call of the wrapped function does with the wrapper's arguments."""
    passed = [ast.unparse(argument) for argument in call.args]
    starred = [text for text in passed if text.startswith("*")]
    if starred != ([f"*{args}"] if args else []):
        return UNKNOWN
    leading = passed.index(starred[0]) if starred else len(passed)
    spread = [ast.unparse(keyword.value) for keyword in call.keywords if keyword.arg is None]
    same_keywords = spread == ([kwargs] if kwargs else [])
    return Forwarding(
        leading=leading,
        keywords=frozenset(keyword.arg for keyword in call.keywords if keyword.arg),
        exact=same_keywords and leading + len(starred) == len(passed),
        renames=not same_keywords,
    )


def _use(name: ast.Name, parent: ast.AST) -> str:
    """Whether this mention of `kwargs` only "reads" it, "removes" from it, or maybe "stores"."""
    if not isinstance(name.ctx, ast.Load):
        return "stores"
    match parent:
        case ast.Subscript(ctx=ast.Del()) | ast.Attribute(attr="pop"):
            return "removes"
        case ast.Subscript(ctx=ast.Load()) | ast.keyword(arg=None):
            return "reads"
        case ast.Attribute(attr=method) if method in _READING_METHODS:
            return "reads"
        case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called)):
            return "reads" if called in _READING_CALLS else "stores"
    return "reads" if isinstance(parent, _READING_NODES) else "stores"
