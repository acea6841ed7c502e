"""The checks of `intempo verify`."""
