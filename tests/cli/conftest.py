from subprocess import CompletedProcess

import pytest

from tritonfuzz.cli import main


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, which saves a second. What its children print is caught too."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([*map(str, arguments)])
        return CompletedProcess(arguments, ended.value.code, *capfd.readouterr())

    return run
