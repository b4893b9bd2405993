"""`engine tokenize`, driven as a user would."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def tokenize(name, text):
    command = [ROOT / "bazel-bin/cli/engine", "tokenize", ROOT / "test/tokenizer/files" / name]
    return subprocess.run(command, input=text, capture_output=True)


def test_each_line_has_its_special_tokens_and_is_neither_padded_nor_cut():
    assert tokenize("word_piece.json", b"a b c a b c a\n\nb").stdout == b"2 5 6 7 5 6 7 5 3\n2 3\n2 6 3\n"


def test_a_file_from_windows_gives_the_same_ids():
    assert tokenize("byte_level.json", "\ufeffa b\r\nc\r\n".encode()).stdout == b"0 3 10 4 2\n0 5 2\n"


def test_a_line_that_is_not_utf8_is_named():
    done = tokenize("word_piece.json", "a\ncafé\n".encode("latin-1"))
    assert (done.returncode, done.stderr) == (1, b"engine: line 2: the text is not UTF-8: byte 4 is 0xE9\n")
