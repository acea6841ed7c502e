"""Pretrained networks that embed or tag audio."""
