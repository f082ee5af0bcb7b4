"""Which differences between two descriptions of the interface would break a program."""

import inspect
from inspect import Parameter

_POSITIONAL = {Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD}
_NAMED = {Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY}
_VARIADIC = {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}


def breaks(frozen, present):
    """A line for each frozen fact that no longer holds. New facts break nothing."""
    return [
        f"{name}: was {value}, and is {present.get(name, 'gone')}"
        for name, value in frozen.items()
        if name not in present or not _holds(value, present[name])
    ]


def _holds(old, new):
    if all(str(each).startswith(("def ", "async def ")) for each in (old, new)):
        return old.split()[0] == new.split()[0] and _takes_every_call(*map(_parameters, (old, new)))
    return old == new


def _parameters(definition):
    exec(f"{definition}: ...", scope := {})
    return list(inspect.signature(scope["f"]).parameters.values())


def _takes_every_call(old, new):
    """Whether each call that fits `old` fits `new`, and gives each parameter the same value."""
    positional = [each for each in new if each.kind in _POSITIONAL]
    named = {each.name: each for each in new if each.kind in _NAMED}
    kept = []
    for index, was in enumerate(old):
        if was.kind in _VARIADIC:
            now = next((each for each in new if each.kind == was.kind), None)
        elif was.kind in _POSITIONAL:
            now = positional[index] if index < len(positional) else None
        else:
            now = named.get(was.name)
        if now is None or (was.kind in _NAMED and named.get(was.name) is not now):
            return False
        if was.default is not Parameter.empty and now.default != was.default:
            return False
        kept.append(now)
    added = [each for each in new if each not in kept and each.kind not in _VARIADIC]
    kinds = {each.kind for each in old}
    # Where a handler's own arguments pass through, a new name or position would swallow one.
    if {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD} <= kinds:
        return not added and [each.kind for each in old] == [each.kind for each in new]
    if Parameter.VAR_POSITIONAL in kinds and any(each.kind in _POSITIONAL for each in added):
        return False
    return all(each.default is not Parameter.empty for each in added)
