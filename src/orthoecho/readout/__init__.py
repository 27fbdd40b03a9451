"""Readouts: linear maps from features to targets, fitted from blocks of rows."""
