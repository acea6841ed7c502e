"""Rewording captions, by rules or by a language model."""
