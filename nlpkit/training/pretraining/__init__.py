"""Pretraining a base encoder to reproduce the states of transformer teachers on raw text."""
