"""The sizes past which data is refused. docs/data.md lists them."""

MAX_UPLOAD_BYTES = 20 * 10**9
MAX_UNPACKED_BYTES = 50 * 10**9
MAX_ARRAY_BYTES = 16 * 10**9  # An .npz file and a workbook are unpacked in memory.
MAX_FILES = 2_000_000
MAX_DEPTH = 32
MAX_PIXELS = 250_000_000
MAX_COLUMNS = 10_000
