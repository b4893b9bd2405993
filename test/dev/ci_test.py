"""The last line and the status of .ci/run, with a stand-in for ./dev."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("test", "lint", "last_line", "status"),
    [
        ("echo 'tests: 12 passed, 0 failed'", "true", "12 passed, 0 failed", 0),
        ("echo 'tests: 9 passed, 3 failed'; false", "true", "9 passed, 3 failed", 1),
        ("echo 'tests: 12 passed, 0 failed'; false", "true", "12 passed, 1 failed", 1),
        ("echo 'tests: 12 passed, 0 failed'", "false", "12 passed, 1 failed", 1),
        ("false", "false", "0 passed, 2 failed", 1),
    ],
)
def test_every_failure_reaches_the_total_and_the_status(tmp_path, test, lint, last_line, status):
    checkout = tmp_path / "checkout"
    for folder in (".ci", "tools"):
        shutil.copytree(ROOT / folder, checkout / folder)
    (checkout / "dev").write_text(f'#!/bin/sh\nif [ "$1" = test ]; then {test}; else {lint}; fi\n')
    (checkout / "dev").chmod(0o755)
    result = subprocess.run([checkout / ".ci/run"], capture_output=True, text=True, timeout=60)
    assert (result.stdout.splitlines()[-1], result.returncode) == (last_line, status)
