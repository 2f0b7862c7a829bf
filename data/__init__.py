"""The corpus catalogue and the samples."""
