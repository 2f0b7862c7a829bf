"""Plots of a network's gates, gradients and forecasts."""
