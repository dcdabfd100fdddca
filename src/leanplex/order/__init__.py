"""Order test markers by how they depend on reference markers (TMAinspiration)."""

from leanplex.order.search import Fit, best_order
from leanplex.order.step import Order, find_order

__all__ = ["Fit", "Order", "best_order", "find_order"]
