"""Names for the kinds of array that pass between layers."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# These three tell the reader; NumPy's stubs lose track of dtypes too often to check them.
Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[Any]
Integers: TypeAlias = NDArray[Any]
Index: TypeAlias = int | np.integer[Any]
"""Kernels cast some integers: unsigned ones skip a test, and a bare constant compiles anew."""
Matrix: TypeAlias = "Floats | csr_array"
"""Checked rows: finite float32 or float64, C-ordered or CSR."""
MatrixLike: TypeAlias = Any
"""What users pass: an array, a nested list, a data frame or a sparse matrix."""
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
