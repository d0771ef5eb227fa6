"""What `compare` refuses, before any stack starts."""

import pytest

from tritonfuzz.cli import main

TWO = ("--stack", "3.1.0", "--stack", "3.2.0")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--stack", "3.1.0"), "Give --stack twice"),
        ((*TWO, "--kernel", "nonesuch"), "There is no seed kernel nonesuch"),
        ((*TWO, "empty"), "There is no stored case in empty"),
        ((*TWO, "bad.json"), "Cannot read bad.json"),
        ((*TWO, "bad.json", "--kernel", "matmul"), "does not go with paths"),
    ],
)
def test_bad_input_is_refused(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "bad.json").write_text("{}")
    with pytest.raises(SystemExit) as ended:
        main(["compare", *arguments])
    assert ended.value.code == 2 and message in capsys.readouterr().err
