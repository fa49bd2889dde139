"""Checks of the data and the model. Each yields findings: a code and its numbers."""
