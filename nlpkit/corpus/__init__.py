"""Reading, validating, splitting and writing corpora."""
