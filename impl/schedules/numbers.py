"""What the formulas compute with."""

from typing import Any, TypeAlias

import numpy as np

from impl.operands import Array

#: One step or rate, or an array of them. A NumPy scalar sets the dtype that a formula works in.
Numbers: TypeAlias = float | np.floating[Any] | Array
