"""Extraction of the code blocks and shell commands of README.md and docs/*.md."""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHELL_LANGUAGES = {"bash", "sh"}

# PATH is empty, so bash passes each external command to this handler, which reports it and waits.
_PRELUDE = r"""
set -eu
PATH=/dev/null
command_not_found_handle() { printf '%s\0' "$@"; echo; read -r; }
source() { :; }
"""


def read_code_blocks(page):
    """Return the (language, source) of each fenced block."""
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.M | re.S)


def iter_commands(script):
    """Yield the arguments of each external command of `script`, as bash expands them.

    Bash resumes when the caller asks for the next command, so a glob matches earlier commands' outputs.
    """
    command = [shutil.which("bash"), "-c", _PRELUDE + script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env={}) as shell:
        try:
            for line in shell.stdout:
                yield os.fsdecode(line).split("\0")[:-1]
                shell.stdin.write(b"\n")
        finally:
            shell.stdin.close()
    assert shell.returncode == 0, f"bash exited with status {shell.returncode} in:\n{script}"
