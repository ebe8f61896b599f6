"""Plotly figures of a fitted model and of a backtest. A notebook displays them inline."""

from lagwise.plotting.backtest import plot_backtest
from lagwise.plotting.model import ModelPlots

__all__ = ["ModelPlots", "plot_backtest"]
