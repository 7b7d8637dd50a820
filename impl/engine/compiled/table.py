"""The layout of a step in memory: an int64 matrix with a header and one row for each tensor."""

# The header, row 0. Work is handed out in units.
LENGTH = 0
UNITS = 1
#: The elements in a dense unit.
CHUNK = 2
#: The number of threads to use. Each sparse tensor has as many units.
THREADS = 3
#: Whether to prefetch, as the step is too large for any cache.
STREAMING = 4
DONE = 5
#: The words of working memory that the tensors with stages need.
SCRATCH = 6

# A tensor's row.
KERNEL = 0
#: The address of the batch's `VALUES`.
COEFFICIENTS = 1
#: The number of elements in the gradient.
SIZE = 2
ITEMSIZE = 3
OPERANDS = 4
#: The address of a sparse gradient's indices, and the elements in each of its rows; else 0.
ROWS = 5
WIDTH = 6
#: One more than the number of the tensor's last unit.
END = 7
#: For a rule with stages, the address of their outline, and the tensor's last two lengths.
OUTLINE, MATRIX_HEIGHT, MATRIX_WIDTH = 8, 9, 10

#: A pure step with four slots, as Adan has, reads six arrays and writes five.
MOST_OPERANDS = 11
#: From here on, the addresses of the parameter, the gradient and the slots.
ADDRESSES = 11
#: Likewise, their lengths in bytes, and the ``id``s of their arrays.
BYTES = ADDRESSES + MOST_OPERANDS
OBJECTS = BYTES + MOST_OPERANDS
#: From here on, in a batch's first row, its coefficients as float64.
VALUES = OBJECTS + MOST_OPERANDS
MOST_COEFFICIENTS = 24

COLUMNS = VALUES + MOST_COEFFICIENTS
