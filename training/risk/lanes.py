"""One step of a regression for all of its folds at once, in the processor's vector lanes."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core.types import float32, void
from numba.extending import intrinsic

from zcor.models.risk.features.terms import ASPECT_COUNT
from zcor.training.cohorts.splits import FOLDS


def _add_product(_: Any, total: Any, i: Any, factor: Any, j: Any, values: Any, k: Any) -> Any:
    """`total[i] += factor[j] * values[k]` in a kernel. Numba would do these products one at a time.

    All are contiguous float32: `values` is [n, aspects], and the others [n, folds, aspects].
    """

    def compile_it(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        def address(place: int, lanes: int) -> Any:
            start = context.make_array(signature.args[place])(context, code, arguments[place]).data
            vectors = code.bitcast(start, ir.VectorType(ir.FloatType(), lanes).as_pointer())
            return code.gep(vectors, [arguments[place + 1]])

        lanes = FOLDS * ASPECT_COUNT
        once = code.load(address(4, ASPECT_COUNT), align=4)
        for_each_fold = ir.VectorType(ir.IntType(32), lanes)([*range(ASPECT_COUNT)] * FOLDS)
        product = code.fmul(
            code.load(address(2, lanes), align=4), code.shuffle_vector(once, once, for_each_fold)
        )
        code.store(code.fadd(code.load(into := address(0, lanes), align=4), product), into, align=4)

    if all(array.dtype == float32 and array.layout == "C" for array in (total, factor, values)):
        return void(total, i, factor, j, values, k), compile_it
    return None


add_product: Callable[..., None] = intrinsic(_add_product)
