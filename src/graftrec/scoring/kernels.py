"""The inner loops of retrieval, compiled by Numba.

Nothing here checks bounds, so callers must. Ragged rows are given as in a CSR matrix: row r is
`items[offsets[r]:offsets[r + 1]]`. An empty `allowed` mask allows every item.

Selection works on 64-bit keys, with a score's bits above the complement of its item's number. One
integer comparison then orders by score, and breaks ties in favour of the lower number.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy import ndarray as Array

NO_KEY = np.iinfo(np.int64).min
_STRIP = 256
_NO_SCORE = np.iinfo(np.int32).min


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use. Sums may be reordered for speed, but infinities keep their meaning."""
    options: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return numba.njit(function, **options)


@kernel
def _position(items: Array, start: int, stop: int, item: int) -> int:
    """Where `item` is in the ascending `items[start:stop]`, or -1."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (items[start + half] <= item)
        size -= half
    return start if size == 1 and items[start] == item else -1


@kernel
def positions(own_offsets: Array, own_items: Array, offsets: Array, items: Array) -> Array:
    """For each of `items`, its position among the ascending `own_items` of its row, or -1."""
    found = np.empty(len(items), np.int64)
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            found[at] = _position(own_items, own_offsets[row], own_offsets[row + 1], items[at])
    return found


@kernel
def _floor(keys: Array, n: int, slack: int) -> int:
    """A key that at least `n` of `keys` reach, and at most `n + slack` if they are distinct."""
    low, high = NO_KEY + 1, NO_KEY + 1
    for at in range(len(keys)):
        high = max(high, keys[at])
    while low < high:
        middle = (low >> 1) + (high >> 1) + ((low | high) & 1)
        reaching = 0
        for at in range(len(keys)):
            reaching += keys[at] >= middle
        if reaching < n:
            high = middle - 1
        elif reaching > n + slack:
            low = middle
        else:
            return middle
    return low


@kernel
def _keep_best(keys: Array, n: int) -> int:
    """Move the `n` largest keys to the front, and return their count."""
    floor, kept = _floor(keys, n, 0), 0
    for at in range(len(keys)):
        keys[kept] = key = keys[at]
        kept += key >= floor and kept < n
    return kept


@kernel
def best_keys(
    scores: Array,
    offsets: Array,
    items: Array,
    allowed: Array,
    excluded_offsets: Array,
    excluded_items: Array,
    n: int,
) -> Array:
    """(rows, n): the keys of each row's best permitted scores, unordered and padded with NO_KEY.

    `items` names the item of each score, or is empty if a row holds the items in order.
    """
    rows, is_named = len(offsets) - 1, len(items) > 0
    best = np.full((rows, n), NO_KEY, np.int64)
    longest = 0
    for row in range(rows):
        longest = max(longest, offsets[row + 1] - offsets[row])
    ordered, maxima = np.empty(longest, np.int32), np.empty(longest, np.int32)
    keys = np.empty(longest + 1, np.int64)
    for row in range(rows):
        start, size = offsets[row], offsets[row + 1] - offsets[row]
        first, last = excluded_offsets[row], excluded_offsets[row + 1]
        values = scores[start : start + size]
        bits = values.view(np.int32)
        for at in range(size):
            signed = bits[at] if bits[at] >= 0 else -(bits[at] & 0x7FFFFFFF)
            ordered[at] = signed if values[at] > -np.inf else _NO_SCORE
        if not is_named:
            for at in range(size if len(allowed) else 0):
                ordered[at] = ordered[at] if allowed[at] else _NO_SCORE
            for at in range(first, last):
                if excluded_items[at] < size:
                    ordered[excluded_items[at]] = _NO_SCORE
        # The n-th largest maximum of some groups is a floor under the n-th largest score. It takes
        # one vectorised pass, and leaves few groups to look into. Named items are only checked
        # against the filter once they pass it, so it may have to be lowered.
        wanted = n + (last - first if is_named else 0)
        while True:
            groups, floor, count = min(size, (4 * wanted + 15) // 16 * 16), NO_KEY + 1, 0
            for group in range(groups):
                maxima[group] = ordered[group]
            for offset in range(groups, size, max(groups, 1)):
                stretch = ordered[offset : min(offset + groups, size)]
                for group in range(len(stretch)):
                    maxima[group] = max(maxima[group], stretch[group])
            if wanted < groups:
                for group in range(groups):
                    keys[group] = np.int64(maxima[group]) << 32
                floor = _floor(keys[:groups], wanted, wanted // 8)
            lowest = max(floor >> 32, _NO_SCORE + 1)
            for group in range(groups):
                if maxima[group] < lowest:
                    continue
                for at in range(group, size, groups):
                    if ordered[at] < lowest:
                        continue
                    item = items[start + at] if is_named else at
                    if is_named and (
                        item < 0
                        or (len(allowed) and not allowed[item])
                        or _position(excluded_items, first, last, item) >= 0
                    ):
                        continue
                    keys[count] = np.int64(ordered[at]) << 32 | (0xFFFFFFFF - item)
                    count += 1
            if count >= n or lowest == _NO_SCORE + 1:
                break
            wanted *= 4
        if count > n:
            count = _keep_best(keys[:count], n)
        for at in range(count):
            best[row, at] = keys[at]
    return best


@kernel
def leading_items(
    list_offsets: Array,
    list_items: Array,
    lists: Array,
    allowed: Array,
    excluded_offsets: Array,
    excluded_items: Array,
    n: int,
) -> Array:
    """(rows, lists, n): the first permitted items of each of a row's `lists`, padded with -1."""
    found = np.full((*lists.shape, n), -1, np.int32)
    for row in range(lists.shape[0]):
        first, last = excluded_offsets[row], excluded_offsets[row + 1]
        for column in range(lists.shape[1]):
            chosen, count = lists[row, column], 0
            for at in range(list_offsets[chosen], list_offsets[chosen + 1]):
                item = list_items[at]
                if item < 0 or count == n:
                    break
                is_allowed = not len(allowed) or allowed[item]
                if is_allowed and _position(excluded_items, first, last, item) < 0:
                    found[row, column, count] = item
                    count += 1
    return found


@kernel
def sparse_times_dense(offsets: Array, columns: Array, values: Array, dense: Array) -> Array:
    """A CSR matrix times a dense one."""
    product = np.zeros((len(offsets) - 1, dense.shape[1]), np.float32)
    # Where rows are read many times over, a strip of their columns at a time stays in the cache.
    strip = _STRIP if len(columns) > 2 * len(dense) else max(1, dense.shape[1])
    for left in range(0, dense.shape[1], strip):
        right = left + strip
        for row in range(len(product)):
            total, at, stop = product[row, left:right], offsets[row], offsets[row + 1]
            while at + 4 <= stop:  # Four at a time, to read and write the total less often.
                a, b = dense[columns[at], left:right], dense[columns[at + 1], left:right]
                c, d = dense[columns[at + 2], left:right], dense[columns[at + 3], left:right]
                w, x, y, z = values[at], values[at + 1], values[at + 2], values[at + 3]
                for column in range(len(total)):
                    total[column] += w * a[column] + x * b[column] + y * c[column] + z * d[column]
                at += 4
            for rest in range(at, stop):
                a, w = dense[columns[rest], left:right], values[rest]
                for column in range(len(total)):
                    total[column] += w * a[column]
    return product


@kernel
def dense_times_transposed(dense: Array, offsets: Array, columns: Array, values: Array) -> Array:
    """The transpose of `sparse_times_dense`, in tiles that stay in the cache."""
    rows = len(offsets) - 1
    product = np.empty((dense.shape[1], rows), np.float32)
    for top in range(0, rows, 32):
        tile = sparse_times_dense(offsets[top : top + 33], columns, values, dense)
        for column in range(dense.shape[1]):
            target = product[column, top : top + 32]
            for row in range(len(tile)):
                target[row] = tile[row, column]
    return product


@kernel
def sparse_times_sparse(
    offsets: Array,
    columns: Array,
    values: Array,
    right_offsets: Array,
    right_columns: Array,
    right_values: Array,
    width: int,
) -> Array:
    """The product of two CSR matrices, as a dense one."""
    product = np.zeros((len(offsets) - 1, width), np.float32)
    for row in range(len(product)):
        total = product[row]
        for at in range(offsets[row], offsets[row + 1]):
            start, stop = right_offsets[columns[at]], right_offsets[columns[at] + 1]
            targets, weights, value = (
                right_columns[start:stop],
                right_values[start:stop],
                values[at],
            )
            for entry in range(len(targets)):
                total[np.uint32(targets[entry])] += value * weights[entry]
    return product


@kernel
def _slot(table: Array, item: int) -> int:
    """Where `item` is in a hash table with linear probing, or the empty slot where it belongs."""
    slot = np.uint64((item * 0x9E3779B1 & 0xFFFFFFFF) * len(table) >> 32)
    while table[slot] != item and table[slot] >= 0:
        slot = slot + np.uint64(1) if slot + np.uint64(1) < len(table) else np.uint64(0)
    return slot  # type: ignore[return-value]


@kernel
def hashed_product(
    offsets: Array,
    columns: Array,
    values: Array,
    right_offsets: Array,
    right_columns: Array,
    right_values: Array,
    table_offsets: Array,
) -> tuple[Array, Array]:
    """The product of two CSR matrices, as a hash table of columns and values for each row.

    Each table must have more slots than its row has entries. Empty slots hold -1 and 0.
    """
    items = np.full(table_offsets[-1], -1, np.int32)
    totals = np.zeros(table_offsets[-1], np.float32)
    for row in range(len(offsets) - 1):
        table = items[table_offsets[row] : table_offsets[row + 1]]
        total = totals[table_offsets[row] : table_offsets[row + 1]]
        for at in range(offsets[row], offsets[row + 1]):
            start, stop = right_offsets[columns[at]], right_offsets[columns[at] + 1]
            targets, weights, value = (
                right_columns[start:stop],
                right_values[start:stop],
                values[at],
            )
            for entry in range(len(targets)):
                slot = _slot(table, targets[entry])
                table[slot] = targets[entry]
                total[slot] += value * weights[entry]
    return items, totals


@kernel
def hashed_values(
    table_offsets: Array, table_items: Array, totals: Array, offsets: Array, items: Array
) -> Array:
    """For each of `items`, its value in its row's table from `hashed_product`, or 0."""
    found = np.zeros(len(items), np.float32)
    for row in range(len(offsets) - 1):
        table = table_items[table_offsets[row] : table_offsets[row + 1]]
        total = totals[table_offsets[row] : table_offsets[row + 1]]
        for at in range(offsets[row], offsets[row + 1]):
            if items[at] >= 0:
                found[at] = total[_slot(table, items[at])]
    return found


@kernel
def dense_values(matrix: Array, offsets: Array, items: Array) -> Array:
    """For each of `items`, its entry in its row of `matrix`, or the last if there is no such."""
    found = np.zeros(len(items), np.float32)
    for row in range(len(offsets) - 1):
        values, own = matrix[row], items[offsets[row] : offsets[row + 1]]
        results, last = found[offsets[row] : offsets[row + 1]], np.uint32(len(values) - 1)
        for at in range(len(own)):
            results[at] = values[min(np.uint32(own[at]), last)]
    return found


@kernel
def dense_dots(users: Array, vectors: Array, offsets: Array, items: Array) -> Array:
    """For each of `items`, its row of `vectors` times its user's row, or 0 if it has none."""
    found = np.zeros(len(items), np.float32)
    for row in range(len(offsets) - 1):
        user = users[row]
        for at in range(offsets[row], offsets[row + 1]):
            if 0 <= items[at] < len(vectors):
                vector, total = vectors[items[at]], np.float32(0)
                for column in range(len(user)):
                    total += user[column] * vector[column]
                found[at] = total
    return found


@kernel
def sparse_dots(
    users: Array, own_offsets: Array, columns: Array, values: Array, offsets: Array, items: Array
) -> Array:
    """As `dense_dots`, where the items' vectors are the rows of a CSR matrix."""
    found = np.zeros(len(items), np.float32)
    for row in range(len(offsets) - 1):
        user = users[row]
        for at in range(offsets[row], offsets[row + 1]):
            if 0 <= items[at] < len(own_offsets) - 1:
                total = np.float32(0)
                for entry in range(own_offsets[items[at]], own_offsets[items[at] + 1]):
                    total += user[columns[entry]] * values[entry]
                found[at] = total
    return found
