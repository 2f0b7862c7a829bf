"""Distillation: teachers label raw text, which is added to the training data."""
