"""Edit a file as a user would, and check that a command leaves it alone."""

import pytest

from intempo.data_contracts.errors import InputError


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_refused(folder, name, command):
    before = contents(folder)
    with pytest.raises(InputError, match=f"{name} .*--overwrite"):
        command()
    assert contents(folder) == before


def edit(path):
    path.write_bytes(path.read_bytes() + b" ")
    return path.read_bytes()
