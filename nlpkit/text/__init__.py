"""Text preparation, shared by training and prediction."""
