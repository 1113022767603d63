"""Calling a function with a command line's flags, of which none may be lost."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from itertools import pairwise
from types import NoneType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import tyro
from pydantic import BaseModel

from ..errors import GraspError

Result = TypeVar("Result")
LEAST_VALUES = {"repeats": 1, "scenes": 1, "trials": 1, "seed": 0}  # in every command


def call_with_flags(
    function: Callable[..., Result],
    arguments: Sequence[str],
    prog: str | None = None,
    config: tuple[Any, ...] = (),
) -> Result:
    """Call a function as `tyro.cli` does, which alone may keep only the last of a repeated flag.

    With `UseAppendAction`, the values of every list add up. Any other flag with a value may be
    given only once. In a pydantic model among the parameters, only the given fields count as set.
    """
    given = defaultdict(list)  # the word after each use of a flag
    for argument, following in pairwise([*arguments, ""]):
        flag, equals, value = argument.partition("=")
        if flag.startswith("--"):
            given[flag[2:].replace("-", "_")].append(value if equals else following)
    lists = {}
    for name, kind in _flag_types(function):
        optional = NoneType in get_args(kind)
        inner = get_args(kind)[0] if optional else kind
        is_list = get_origin(inner) is list or ... in get_args(inner)
        if is_list and tyro.conf.UseAppendAction in config:
            if optional and name in given:  # tyro does not append to these
                lists[name] = ";".join(given[name])  # as in a launch argument
        elif kind is not bool and len(given.get(name, ())) > 1:
            raise GraspError(f"--{name.replace('_', '-')} is given more than once. Give it once.")

    def as_given(value: Any) -> Any:
        if not isinstance(value, BaseModel):
            return value
        return type(value)(**{name: lists.get(name, it) for name, it in value if name in given})

    @wraps(function)
    def call(*positional: Any, **named: Any) -> Result:
        for name, least in LEAST_VALUES.items():
            if (value := named.get(name)) is not None and value < least:
                raise GraspError(f"--{name} is {value}. Give at least {least}.")
        return function(*positional, **{name: as_given(value) for name, value in named.items()})

    return tyro.cli(call, prog=prog, args=arguments, config=config)


def _flag_types(owner: Any) -> Iterator[tuple[str, Any]]:
    """Yield the name and type of each parameter, or of its fields if it is a pydantic model."""
    for name, kind in get_type_hints(owner).items():
        yield from _flag_types(kind) if isinstance(kind, type(BaseModel)) else [(name, kind)]
