"""How kernels are compiled, and the array types they take."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache
from numba.extending import register_jitable
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from zcor\.([\w.]+) import (\([^)]*|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, so threads can work on separate shards."""
    compiled: Any = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No cache folder is writable, so it compiles in memory.
        compiled._cache = saved = FunctionCache(function)
        # Numba's own stamp is of the kernel's file alone, and misses a change to what it takes from another.
        saved._cache_file._source_stamp = _digest(Path(function.__code__.co_filename))
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """A function that is compiled into the kernels that call it. Called from Python, it is plain Python."""
    return register_jitable(error_model="numpy")(function)


def inlined_step(function: Function) -> Function:
    """A `step` copied into its callers. A call would count references to arrays, which outweighs the work."""
    return register_jitable(error_model="numpy", forceinline=True)(function)


@cache
def _digest(source: Path) -> bytes:
    """Of a module, and of every module of zcor that it imports, however indirectly."""
    text = source.read_bytes()
    digest = hashlib.sha256(text)
    for module, names in _IMPORT.findall(text):
        place = _PACKAGE.joinpath(*module.decode().split("."))
        for path in (place, *(place / name for name in re.findall(r"\w+", names.decode()))):
            if (imported := path.with_suffix(".py")).is_file():
                digest.update(_digest(imported))
    return digest.digest()
