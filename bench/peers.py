"""The peers' Python environments, and contenders that take turns so that a change in the machine's speed hits all."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Round = dict[str, Any]


def python_of(peer: str) -> Path:
    """Installs tools/environment-PEER.yml on first use."""
    install = f"source tools/environment.sh && environment_prefix environment-{peer}"
    return Path(subprocess.check_output(["bash", "-c", install], text=True).strip()) / "bin/python"


class Contender:
    """A process that sleeps until it reads a line, then does one round and prints a line of JSON."""

    def __init__(self, *command: str | Path) -> None:
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.errors
        )
        self.rounds: list[Round] = []
        self.failure = ""

    def take_turn(self) -> None:
        assert self.process.stdin and self.process.stdout
        try:
            print(file=self.process.stdin, flush=True)
            self.rounds.append(json.loads(self.process.stdout.readline()))
        except (BrokenPipeError, json.JSONDecodeError):
            status = self.process.wait()
            self.errors.seek(0)
            self.failure = (self.errors.read().strip().splitlines() or [f"exit status {status}"])[-1]
        time.sleep(0.1)  # Its spinning threads fall asleep.

    def seconds(self) -> list[float]:
        return [one["seconds"] for one in self.rounds]


def take_turns(contenders: list[Contender], rounds: int, after_round: Callable[[], None] = lambda: None) -> None:
    try:
        for _ in range(rounds):
            for contender in contenders:
                if not contender.failure:
                    contender.take_turn()
            after_round()
    finally:
        for contender in contenders:
            contender.process.kill()
            contender.process.wait()
