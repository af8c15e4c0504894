"""How large a table may be. `predict` streams, so the limits on rows and cells do not bind it."""

MAX_ROWS = 5_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 100_000_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_CHARACTERS = 16_000_000
MAX_TABLE_CHARACTERS = 2_000_000_000
MAX_JSON_CHARACTERS = 200_000_000
"""An array of records is parsed whole, unlike JSON Lines."""

MAX_EMPTY_LINES = 1_100_000
"""Beyond two for each line that holds something. A spreadsheet can save 1,048,576."""

MAX_UNPACKED_BYTES = 500_000_000
"""Of a gzipped Parquet file or workbook, which must be unpacked to a temporary file."""

MAX_WORKBOOK_BYTES = 4_000_000_000
MAX_CLASSES = 500
MAX_IMAGE_BYTES = 10_000_000
MAX_IMAGE_PIXELS = 25_000_000
MAX_REQUEST_PIXELS = 250_000_000
"""A plain picture packs so well that a small body could otherwise take minutes to decode."""

MAX_ENCODED_VALUES = 500_000_000
"""Rows times features, once categories have a feature for each level."""

MAX_REPLY_BYTES = 4_000_000
"""Of a language model's reply, most of which is the probabilities of its tokens."""

MAX_ANSWER_CHARACTERS = 100_000
