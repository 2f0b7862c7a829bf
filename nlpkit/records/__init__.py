"""Streaming prediction: lines, tables, JSON Lines or a directory in, and records out."""

from nlpkit.records.context import CommandSpec, PredictionContext
from nlpkit.records.fields import format_label, format_number

__all__ = ["CommandSpec", "PredictionContext", "format_label", "format_number"]
