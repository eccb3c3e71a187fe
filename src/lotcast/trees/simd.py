"""Operations on 64 rows at once, for the kernel.

Numba has no vector types, so these emit LLVM's. LLVM maps them to whatever the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types

SIMD_WIDTH = 64

_INDEX = ir.IntType(32)
_BYTES = ir.VectorType(ir.IntType(8), SIMD_WIDTH)
_FLOATS = ir.VectorType(ir.FloatType(), SIMD_WIDTH)
_BITS = ir.VectorType(ir.IntType(1), SIMD_WIDTH)
_intrinsic: Any = extending.intrinsic


def _repeated(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, SIMD_WIDTH)(None))


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, vector: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _above(_: Any, values: Any, start: Any, bound: Any) -> Any:
    """A mask whose bit `i` is `values[start + i] > bound`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, start, bound = arguments
        loaded = builder.load(_address(context, builder, values, array, start, _FLOATS), align=4)
        answers = builder.fcmp_ordered(">", loaded, _repeated(builder, bound, _FLOATS))
        return builder.bitcast(answers, ir.IntType(SIMD_WIDTH))

    return types.uint64(values, types.intp, types.float32), emit


def _merge(_: Any, slots: Any, target: Any, mask: Any, left: Any, right: Any, extra: Any) -> Any:
    """Fill slot `target` from `right` plus `extra` where the mask is set, and else from `left`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, target, mask, left, right, extra = arguments
        target, left, right = (
            _address(
                context, builder, slots, array, builder.mul(slot, slot.type(SIMD_WIDTH)), _BYTES
            )
            for slot in (target, left, right)
        )
        raised = builder.add(builder.load(right, align=1), _repeated(builder, extra, _BYTES))
        chosen = builder.select(builder.bitcast(mask, _BITS), raised, builder.load(left, align=1))
        builder.store(chosen, target, align=1)
        return context.get_dummy_value()

    return types.void(slots, types.intp, types.uint64, types.intp, types.intp, types.uint8), emit


above = _intrinsic(_above)
merge = _intrinsic(_merge)
