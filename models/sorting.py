"""Sorting a few values in a kernel. Numba's own sort allocates at each call, which outweighs the work."""

from zcor.models.compiled import Floats, Ints, inlined_step


@inlined_step
def sort_by(keys: Floats | Ints, items: Floats | Ints, begin: int, end: int) -> None:
    """Shell's sort of a range of `keys`, in place, with `items` beside them. The two may be one array."""
    gap = end - begin
    while gap > 1:
        gap = gap // 3 | 1 if gap > 12 else 1
        for unsorted in range(begin + gap, end):
            key, item, place = keys[unsorted], items[unsorted], unsorted
            while place - gap >= begin and keys[place - gap] > key:
                keys[place], items[place] = keys[place - gap], items[place - gap]
                place -= gap
            keys[place], items[place] = key, item
