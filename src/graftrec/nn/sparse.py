"""Sparse times dense, and dot products of chosen pairs, each with its own backward pass.

`embedding_bag` with per-sample weights is a CSR product: vectorised, threaded, and there on CUDA
too. Its built-in backward pass is slow, so ours is the same call on the transposed matrix.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn import functional as F


def offsets_of(counts: Tensor) -> Tensor:
    """[2, 3] gives [0, 2, 5]."""
    return F.pad(counts.cumsum(0), (1, 0))


def row_entries(offsets: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """For some rows of a CSR matrix: their own offsets, and where their entries are."""
    starts = offsets[rows]
    counts = offsets[rows + 1] - starts
    own = offsets_of(counts).to(offsets.dtype)
    places = (starts - own[:-1]).repeat_interleave(counts)
    return own, places + torch.arange(len(places), dtype=places.dtype, device=places.device)


class Csr(NamedTuple):
    """A sparse matrix in compressed sparse row form, as three tensors."""

    offsets: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def from_scipy(cls, matrix: sp.csr_array) -> "Csr":
        # 32-bit indices halve the memory traffic of the index arrays.
        index = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
        arrays = *(np.asarray(x, index) for x in (matrix.indptr, matrix.indices)), matrix.data
        return cls(*map(torch.as_tensor, arrays))

    def times(self, dense: Tensor) -> Tensor:
        """The product with a dense matrix, with no gradient."""
        return F.embedding_bag(
            self.columns,
            dense.detach().contiguous(),  # Detached, or it would prepare its own backward pass.
            self.offsets,
            mode="sum",
            per_sample_weights=self.values.to(dense.dtype),
            include_last_offset=True,
        )

    def only_rows(self, rows: Tensor) -> "Csr":
        offsets, places = row_entries(self.offsets, rows)
        return Csr(offsets, *(x.index_select(0, places) for x in (self.columns, self.values)))

    def transposed(self, width: int) -> "Csr":
        """The transpose of this matrix of `width` columns."""
        if self.columns.is_cpu:  # SciPy's counting sort is several times quicker than a true sort.
            arrays = self.values.numpy(), self.columns.numpy(), self.offsets.numpy()
            return Csr.from_scipy(sp.csr_array(arrays, (len(self.offsets) - 1, width)).T.tocsr())
        places = self.columns.argsort(stable=True)
        rows = torch.repeat_interleave(self.offsets.diff(), output_size=len(places))
        offsets = offsets_of(self.columns.bincount(minlength=width)).to(rows.dtype)
        return Csr(offsets, rows[places], self.values[places])

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        """`left[row] . right[column]` for each entry."""
        # They are the gradient of sum(left * (M @ right)) in the entries of M. Unlike
        # sampled_addmm, this allows repeated and unsorted pairs, as negatives are.
        with torch.enable_grad():
            entries = left.new_zeros(len(self.columns), requires_grad=True)
            product = self._replace(values=entries).times(right)
        return torch.autograd.grad(product, entries, left.detach().contiguous())[0]


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: Csr, transposed: Csr) -> Tensor:
        ctx.transposed = transposed
        return matrix.times(dense)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed.times(gradient), None, None


class SparseMatrix(nn.Module):
    """A constant matrix. It is a module so that it follows its network to a device."""

    def __init__(self, matrix: sp.csr_array) -> None:
        super().__init__()
        self.shape = matrix.shape
        matrix = sp.csr_array(matrix, dtype=np.float32)
        for prefix, each in (("rows", matrix), ("transposed", matrix.T.tocsr())):
            for name, tensor in Csr.from_scipy(each)._asdict().items():
                self.register_buffer(f"{prefix}_{name}", tensor, persistent=False)

    def forward(self, dense: Tensor, transpose: bool = False) -> Tensor:
        """`matrix @ dense`, or `matrix.T @ dense`."""
        return _Product.apply(dense, self.rows(transpose), self.rows(not transpose))

    def rows(self, axis: int) -> Csr:
        """The matrix for 0, and its transpose for 1."""
        prefix = "transposed" if axis else "rows"
        return Csr(*(getattr(self, f"{prefix}_{name}") for name in Csr._fields))


class FixedPairs(nn.Module):
    """`Pairs` that stay the same throughout training, and follow their network to a device."""

    offsets: Tensor
    columns: Tensor
    column_offsets: Tensor
    rows: Tensor
    places: Tensor

    def __init__(self, offsets: np.ndarray, columns: np.ndarray, width: int) -> None:
        """Row r is paired with `columns[offsets[r]:offsets[r + 1]]`, which are below `width`."""
        super().__init__()
        pairs = Pairs(torch.as_tensor(offsets), torch.as_tensor(columns), width)
        names = "offsets", "columns", "column_offsets", "rows", "places"
        for name, tensor in zip(names, (*pairs.by_row[:2], *pairs.by_column), strict=True):
            self.register_buffer(name, tensor, persistent=False)

    @classmethod
    def from_lists(cls, lists: np.ndarray, width: int) -> "FixedPairs":
        """From an array that has equally many columns for each row."""
        return cls(np.arange(len(lists) + 1) * lists.shape[1], lists.ravel(), width)

    def weighted_sum(self, weights: Tensor, table: Tensor) -> Tensor:
        """For each row, the sum of its columns' rows of `table`, with a weight for each pair."""
        weights = weights.flatten()
        by_column = weights.detach().index_select(0, self.places)
        transposed = Csr(self.column_offsets, self.rows, by_column)
        return _WeightedProduct.apply(weights, table, self.offsets, self.columns, transposed)

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        """`left[row] . right[column]` for each pair."""
        pairs = Pairs(self.offsets, self.columns, len(right))
        pairs.by_column = Csr(self.column_offsets, self.rows, self.places)
        return pairs.dots(left, right)


class _WeightedProduct(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, weights: Tensor, dense: Tensor, offsets: Tensor, columns: Tensor, transposed: Csr
    ) -> Tensor:
        ctx.save_for_backward(dense)
        ctx.matrix, ctx.transposed = Csr(offsets, columns, weights.detach()), transposed
        return ctx.matrix.times(dense)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        to_weights = ctx.matrix.dots(gradient, *ctx.saved_tensors)
        return to_weights, ctx.transposed.times(gradient), None, None, None


class Pairs:
    """(row, column) pairs in row order, repeats allowed."""

    def __init__(self, offsets: Tensor, columns: Tensor, width: int) -> None:
        self.width = width
        places = torch.arange(len(columns), dtype=torch.int32, device=columns.device)
        self.by_row = Csr(offsets.int(), columns.int(), places)

    def __len__(self) -> int:
        return len(self.by_row.columns)

    @cached_property
    def by_column(self) -> Csr:
        """The transpose. Its values are the places of its entries in row order."""
        return self.by_row.transposed(self.width)

    @property
    def per_row(self) -> Tensor:
        return self.by_row.offsets.diff()

    @property
    def per_column(self) -> Tensor:
        return self.by_column.offsets.diff()

    @cached_property
    def rows(self) -> Tensor:
        return torch.repeat_interleave(self.per_row.long())

    @property
    def columns(self) -> Tensor:
        return self.by_row.columns.long()

    def sums(self, left: Tensor, right: Tensor) -> Tensor:
        """`left[row] + right[column]` for each pair."""
        return left.index_select(0, self.rows) + right.index_select(0, self.columns)

    def only(self, kept: Tensor) -> "Pairs":
        """The flagged pairs, less the rows that then have none."""
        _, counts = self.rows[kept].unique_consecutive(return_counts=True)
        return Pairs(offsets_of(counts), self.by_row.columns[kept], self.width)

    def renumbered(self, numbers: Tensor, width: int) -> "Pairs":
        """With column c as `numbers[c]`."""
        return Pairs(self.by_row.offsets, numbers.index_select(0, self.by_row.columns), width)

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        """`left[row] . right[column]` for each pair, without gathering a vector per pair."""
        return _PairDots.apply(left, right, self)


class _PairDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, pairs: Pairs) -> Tensor:
        ctx.save_for_backward(left, right)
        ctx.pairs = pairs
        return pairs.by_row.dots(left, right)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        left, right = ctx.saved_tensors
        to_left = to_right = None
        if ctx.needs_input_grad[0]:
            to_left = ctx.pairs.by_row._replace(values=gradient.contiguous()).times(right)
        if ctx.needs_input_grad[1]:
            by_column = ctx.pairs.by_column
            values = gradient.index_select(0, by_column.values)
            to_right = by_column._replace(values=values).times(left)
        return to_left, to_right, None
