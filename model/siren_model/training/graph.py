"""Products with a constant sparse matrix, which is how messages pass over a graph.

`benchmarks/kernels.py` times them against torch's own sparse product.
"""

import warnings
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag

from siren_model.arrays import Floats, Ints

type LinearMap = Callable[[Tensor], Tensor]


class SparseMatrix:
    """A constant matrix, for products `matrix @ dense` that carry gradients to `dense`."""

    def __init__(self, csr: csr_array) -> None:
        self.csr = csr.astype(np.float32, copy=False)
        self._tensors: dict[torch.device, list[Tensor]] = {}

    @classmethod
    def of(cls, rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> Self:
        return cls(csr_array((values, (rows, columns)), shape=shape))

    @cached_property
    def transposed(self) -> SparseMatrix:
        return SparseMatrix(self.csr.T.tocsr())

    def __matmul__(self, dense: Tensor) -> Tensor:
        """[rows, columns] @ [columns, d] -> [rows, d], in float32."""
        return _product(self._times, lambda gradient: self.transposed._times(gradient), dense)

    def _times(self, dense: Tensor) -> Tensor:
        if dense.device not in self._tensors:  # copied to a GPU only once
            arrays = self.csr.indptr, self.csr.indices, self.csr.data
            self._tensors[dense.device] = [torch.as_tensor(a, device=dense.device) for a in arrays]
        offsets, columns, values = self._tensors[dense.device]
        return _csr_times(offsets, columns, values, dense)


def csr_tensor(matrix: csr_array) -> Tensor:
    """The same matrix for torch, in the same memory."""
    offsets, columns, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
        return torch.sparse_csr_tensor(offsets, columns, values, size=matrix.shape)


def symmetric_product(matrix: Tensor, dense: Tensor) -> Tensor:
    """`matrix @ dense`, in float32, for a symmetric tensor in the CSR layout."""
    times = partial(_csr_times, matrix.crow_indices(), matrix.col_indices(), matrix.values())
    return _product(times, times, dense)


def _csr_times(offsets: Tensor, columns: Tensor, values: Tensor, dense: Tensor) -> Tensor:
    """A weighted bag of rows is a CSR product, and has a faster kernel than torch.sparse."""
    return embedding_bag(
        columns,
        dense.detach().contiguous(),
        offsets,
        mode="sum",
        per_sample_weights=values,
        include_last_offset=True,
    )


def _product(times: LinearMap, transposed_times: LinearMap, dense: Tensor) -> Tensor:
    product: Tensor = _Product.apply(times, transposed_times, dense.float())
    return product


class _Product(torch.autograd.Function):
    """The gradient is one more sparse product, so no message is ever stored."""

    @staticmethod
    def forward(ctx: Any, times: LinearMap, transposed_times: LinearMap, dense: Tensor) -> Tensor:
        ctx.transposed_times = transposed_times
        return times(dense)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, None, Tensor]:
        return None, None, ctx.transposed_times(gradients[0])
