"""Reservoirs: fixed dynamical systems that expand a signal into many states."""
