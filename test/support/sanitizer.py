"""Which sanitizer the programs in bazel-bin were built with."""

from pathlib import Path

_PROGRAM = (Path(__file__).parents[2] / "bazel-bin/cli/engine").read_bytes()
HAS_TSAN = b"__tsan_init" in _PROGRAM
IS_SANITIZED = HAS_TSAN or b"__asan_init" in _PROGRAM
