import shutil

import pytest


def program(name):
    """The path of a program that is not Endcap's."""
    return shutil.which(name) or pytest.fail(f"This test needs {name}; `make test` or `make test-slow` installs it.")
