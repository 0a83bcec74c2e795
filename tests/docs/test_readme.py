import re
import shlex

import pytest

from courtside.bundled.repo import write_bundled_repo
from tests.docs.pages import ROOT


@pytest.mark.slow
def test_readme_quickstart_output_matches_page(cli, tmp_path, monkeypatch):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    commands, expected_output, python = (
        re.search(f"```{language}\n(.*?)```", readme, re.S)[1] for language in ("bash", "text", "python")
    )
    monkeypatch.chdir(tmp_path)
    for command in commands.replace("\\\n", "").split("&&")[1:]:
        result = cli(*shlex.split(command)[1:])
        assert result.code == 0, result.err
    assert [line.split("s  ")[1] for line in result.out.splitlines()[:3]] == [
        line.split("s  ")[1] for line in expected_output.splitlines()
    ]
    next(tmp_path.glob("demo/videos/*/*.mp4")).rename("match.mp4")
    namespace = {}
    exec(python, namespace)
    assert namespace["shot"].text in result.out
    write_bundled_repo("badminton")
    exec(re.findall("```python\n(.*?)```", readme, re.S)[1], namespace)
    assert namespace["shots"][-1]["text"] == namespace["shot"].text
