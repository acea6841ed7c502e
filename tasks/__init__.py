"""The stages, as plain functions. Each folder imports only those below it in pyproject.toml's list."""
