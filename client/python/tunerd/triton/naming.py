"""Names for kernels, configurations and arguments that are the same in every process.

Nothing here may depend on an address, a hash seed, a file's path or a line's number.
"""

import ast
import functools
import hashlib
import inspect
import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Any

import numpy as np
import triton.language as tl

from ..documents import Scalar

_LONGEST_TEXT = 200


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def scalar(value: Any) -> Scalar:
    """The value itself if the daemon would give it back unchanged, and else a text for it."""
    if isinstance(value, tl.constexpr):
        value = value.value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return value
    is_number = isinstance(value, int | float) and not isinstance(value, Enum)
    if is_number and -(2**53) <= value <= 2**53:
        return int(value) if value == int(value) else float(value)
    text = value if type(value) is str and value.isprintable() else _text(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:100]}... {digest(text)}"


def _text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_text, value))})"
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(_text, value)))}}}"
    if hasattr(value, "data_ptr"):
        return f"{value.dtype}{list(value.shape)}"
    if _is_jitted(value):
        return f"{innermost(value).__name__} {kernel_version(value)}"
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def label(config: Mapping[str, Scalar]) -> str:
    return json.dumps(config, sort_keys=True)


def label_configs(configs: Iterable[Any]) -> dict[str, Any]:
    """Triton's configurations by the JSON that stands for them, in their order and each once."""
    labelled: dict[str, Any] = {}
    for config in configs:
        members = {name: scalar(value) for name, value in config.all_kwargs().items()}
        if config.pre_hook:
            members["pre_hook"] = getattr(config.pre_hook, "__name__", "hook")
        twin = 1
        while (other := labelled.get(label(members))) and not _are_alike(other, config):
            members["#"] = twin = twin + 1
        labelled.setdefault(label(members), config)
    return labelled


def _are_alike(a: Any, b: Any) -> bool:
    return a.pre_hook is b.pre_hook and a.all_kwargs() == b.all_kwargs()


def shape_of(key: Sequence[str], arguments: Mapping[str, Any]) -> dict[str, Scalar]:
    """The values that `key` names, and the element type of each tensor."""
    shape = {name: scalar(arguments[name]) for name in key if name in arguments}
    for name, value in arguments.items():
        if dtypes := list(_dtypes(value)):
            shape[f"{name}.dtype"] = scalar(" ".join(dtypes))
    return shape


def _dtypes(value: Any) -> Iterator[str]:
    if isinstance(value, tuple):
        for member in value:
            yield from _dtypes(member)
    elif hasattr(value, "block_shape") and hasattr(value, "base"):
        yield from _dtypes(value.base)
    elif hasattr(value, "dtype") and not isinstance(value, np.generic):
        yield str(value.dtype).removeprefix("torch.")


def _is_jitted(value: Any) -> bool:
    return callable(value) and not inspect.isclass(value) and hasattr(value, "fn")


def innermost(kernel: Any) -> Any:
    """What `triton.jit` made, under any heuristics."""
    while not inspect.isfunction(kernel.fn):
        kernel = kernel.fn
    return kernel


def function_version(function: Any) -> str:
    """Changes with a plain Python function's source, and with a partial's arguments."""
    if isinstance(function, functools.partial):
        bound = [*function.args, *sorted(function.keywords.items())]
        return digest(function_version(function.func), _text(bound))
    owner: Any = function if inspect.isroutine(function) else type(function)
    return _source_version(getattr(owner, "__func__", owner))


@functools.lru_cache(256)
def _source_version(owner: Any) -> str:
    try:
        if owner.__name__ != "<lambda>":
            return digest(ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(owner)))))
        # The source that `inspect` gives for a lambda is the whole statement around it.
        nodes = ast.walk(ast.parse("".join(inspect.findsource(owner)[0])))
        line = owner.__code__.co_firstlineno
        return digest([ast.unparse(n) for n in nodes if type(n) is ast.Lambda and n.lineno == line])
    except (OSError, SyntaxError, TypeError):
        return digest(owner.__qualname__)


def kernel_version(kernel: Any) -> str:
    """Changes with the kernel's code, its heuristics, and the functions and constants it uses.

    Triton's own `cache_key` changes when the kernel moves by a line, and its interpreter has none.
    """
    parts: list[str] = []
    jitted = innermost(kernel)
    while kernel is not jitted:
        heuristics = getattr(kernel, "values", {})
        parts += [f"{name} {function_version(rule)}" for name, rule in heuristics.items()]
        kernel = kernel.fn
    return digest(*parts, *_code_of(jitted, set()))


def _code_of(jitted: Any, seen: set[Any]) -> Iterator[str]:
    function = jitted.fn
    if function in seen:
        return
    seen.add(function)
    source = getattr(jitted, "src", None) or textwrap.dedent(inspect.getsource(function))
    definition: Any = ast.parse(source).body[0]
    definition.decorator_list = []
    yield ast.unparse(definition)
    scope = function.__globals__ | inspect.getclosurevars(function).nonlocals
    for local in function.__code__.co_varnames + function.__code__.co_cellvars:
        scope.pop(local, None)
    for node in ast.walk(definition):
        value = _resolve(node, scope)
        for member in getattr(value, "hash_attrs", [value]):  # an aggregate's are its methods
            if _is_jitted(member):
                yield from _code_of(innermost(member), seen)
            elif isinstance(member, tl.constexpr | int | float | str):
                yield f"{ast.unparse(node)} = {scalar(member)}"


def _resolve(node: ast.AST, scope: Mapping[str, Any]) -> Any:
    """What a name or a dotted name refers to. Triton's own library goes with Triton's version."""
    if isinstance(node, ast.Name):
        return scope.get(node.id)
    if isinstance(node, ast.Attribute):
        owner = _resolve(node.value, scope)
        if inspect.isclass(owner) or (
            inspect.ismodule(owner) and owner.__name__.partition(".")[0] != "triton"
        ):
            return getattr(owner, node.attr, None)
    return None
