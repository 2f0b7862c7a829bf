"""The torch modules."""

from nlpkit.nn.bptt import backpropagate
from nlpkit.nn.cells import Cell, GRUCell, LSTMCell, RNNCell, written_out

__all__ = ["Cell", "GRUCell", "LSTMCell", "RNNCell", "backpropagate", "written_out"]
