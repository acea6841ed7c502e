"""Codecs turn sound into latents of shape (channels, frames), and back."""
