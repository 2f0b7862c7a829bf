"""Input size limits, well above normal use. Larger input is rejected early, to bound memory."""

MAX_DOCUMENT_CHARACTERS = 10_000_000  # a line or a text
MAX_EXAMPLE_TOKENS = 100_000  # tokens or frames in a training example
MAX_PAIR_CHARACTERS = 10_000  # one side of a translation pair
