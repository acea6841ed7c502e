"""Decoding, stretching and synthesis."""
