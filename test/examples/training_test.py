"""The programs that train networks, as their users run them. The images are generated."""

import gzip
import os
import pty
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

BIN = Path(__file__).resolve().parents[2] / "bazel-bin"
FASHION = [BIN / "examples/fashion_mnist", "--data", ".", "--logdir", "logs"]
STEPS_PER_EPOCH = 4  # The last batch is short.


def write_idx(path, array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    Path(path).write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))


def stripes(count, seed):
    """Noise with a bright row that tells the class. The first label is wrong, so there is always a mistake."""
    generator = np.random.default_rng(seed)
    labels = generator.integers(10, size=count)
    images = generator.integers(64, size=(count, 28, 28))
    images[np.arange(count), 4 + 2 * labels] = 255
    labels[0] = (labels[0] + 5) % 10
    return images, labels


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for part, count in ("train", 200), ("t10k", 70):
        images, labels = stripes(count, count)
        write_idx(f"{part}-images-idx3-ubyte.gz", images)
        write_idx(f"{part}-labels-idx1-ubyte.gz", labels)


def run(*command):
    # The limit only ends a hang, and under TSan the language model takes minutes.
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900)


def output(*command):
    done = run(*command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def logged():
    (only_run,) = Path("logs").iterdir()
    return EventAccumulator(str(only_run), size_guidance={"tensors": 0}).Reload()


def steps_of(log, tag):
    return [event.step for event in log.Tensors(tag)]


def test_fashion_mnist_learns_logs_and_exports_a_graph_with_the_same_score():
    report = output(*FASHION, "--epochs", 5, "--export", "model.pb")
    accuracy, loss = map(float, re.fullmatch(r"test_accuracy=(\S+) loss=(\S+)\n", report).groups())
    assert accuracy > 0.9

    images, labels = stripes(70, 70)
    np.save("images.npy", np.float32(images[..., None] / 255))
    output(BIN / "cli/engine", "run", "model.pb", "--feed", "images=images.npy", "--fetch", "probabilities=out.npy")
    probabilities = np.load("out.npy")
    assert np.mean(probabilities.argmax(1) == labels) == pytest.approx(accuracy)
    assert -np.log(probabilities[np.arange(70), labels]).mean() == pytest.approx(loss, rel=1e-4)

    log = logged()
    assert steps_of(log, "train/loss") == steps_of(log, "train/accuracy") == list(range(1, 5 * STEPS_PER_EPOCH + 1))
    assert steps_of(log, "test/accuracy") == steps_of(log, "convnet/dense/kernel") == [4, 8, 12, 16, 20]
    assert len(log.PluginTagToContent("histograms")) == 8
    assert list(log.PluginTagToContent("images")) == ["test/misclassified"]
    assert log.Graph().node


def test_one_epoch_and_a_resume_to_two_equal_two_epochs_and_continue_one_log():
    first = output(*FASHION, "--epochs", 1, "--checkpoints", "saved")
    resumed = output(*FASHION, "--epochs", 2, "--checkpoints", "saved")
    assert steps_of(logged(), "train/loss") == list(range(1, 2 * STEPS_PER_EPOCH + 1))
    assert first != resumed == output(*FASHION, "--epochs", 2)
    assert output(*FASHION, "--epochs", 2, "--checkpoints", "saved") == resumed
    assert output(*FASHION, "--epochs", 2, "--seed", 1) != resumed


def test_after_ctrl_c_it_says_how_to_resume_and_loses_nothing():
    with subprocess.Popen([*FASHION, "--epochs", "100000"], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "epoch 1, loss" in line)
        process.send_signal(signal.SIGINT)
        step, saved = re.search(
            r"Stopped at step (\d+). Resume with --checkpoints (.+)", process.stderr.read()
        ).groups()
    assert process.returncode == 130
    epochs = int(step) // STEPS_PER_EPOCH + 1
    resumed = run(*FASHION, "--epochs", epochs, "--checkpoints", saved)
    assert f"Resuming from step {step} " in resumed.stderr
    assert resumed.stdout == output(*FASHION, "--epochs", epochs)


def test_killed_at_random_moments_it_ends_with_the_same_weights():
    start = time.monotonic()
    expected = output(*FASHION, "--epochs", 6, "--export", "unbroken.pb")
    duration, moments = time.monotonic() - start, random.Random(1)
    command = [*FASHION, "--epochs", "6", "--checkpoints", "saved", "--export", "broken.pb"]
    for _ in range(6):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            time.sleep(moments.uniform(0.1, 0.4) * duration)
            process.kill()
        assert process.returncode in (0, -signal.SIGKILL)
    assert output(*command) == expected
    assert Path("broken.pb").read_bytes() == Path("unbroken.pb").read_bytes()


def test_a_terminal_shows_a_bar_with_the_time_that_is_left():
    terminal, screen = pty.openpty()
    subprocess.run([*FASHION, "--epochs", "1"], stderr=screen, stdout=subprocess.DEVNULL, check=True)
    shown = os.read(terminal, 1 << 16).decode()
    os.close(terminal)
    os.close(screen)
    assert re.search(r"\r\033\[K\[=*> *\] 25% \[00m:\d\ds<00m:\d\ds\] epoch 1, loss", shown)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("t10k-labels-idx1-ubyte.gz", Path.unlink, "apt install dataset-fashion-mnist"),
        ("train-images-idx3-ubyte.gz", lambda path: path.write_bytes(path.read_bytes()[:-9000]), "cut short"),
        ("train-images-idx3-ubyte.gz", lambda path: write_idx(path, np.zeros((200, 8, 8))), "28 by 28"),
        ("train-labels-idx1-ubyte.gz", lambda path: write_idx(path, np.zeros(199)), "each of the 200 images"),
        ("train-labels-idx1-ubyte.gz", lambda path: write_idx(path, np.full(200, 10)), "from 0 to 9"),
    ],
)
def test_bad_data_fails_by_name_before_anything_is_written(name, spoil, cause):
    spoil(Path(name))
    done = run(*FASHION)
    assert (done.returncode, done.stdout) == (1, "")
    assert name in done.stderr and cause in done.stderr
    assert not Path("logs").exists()


def test_a_damaged_checkpoint_or_another_seed_is_refused():
    output(*FASHION, "--epochs", 1, "--checkpoints", "saved")
    assert "a seed" in run(*FASHION, "--checkpoints", "saved", "--seed", 1).stderr
    (checkpoint,) = Path("saved").iterdir()
    checkpoint.write_bytes(checkpoint.read_bytes()[:-1])
    done = run(*FASHION, "--checkpoints", "saved")
    assert done.returncode == 1
    assert f"{checkpoint}': it is cut short" in done.stderr


def test_the_language_model_learns_a_text_and_resumes_to_the_same_sample():
    line = "the quick brown föx jumps. "
    Path("text.txt").write_text(line * 20)
    command = [BIN / "examples/language_model", "text.txt", "--length", 40, "--prompt", "the q"]
    assert output(*command, "--steps", 50, "--temperature", 0.1) == (line * 2)[:45] + "\n"
    output(*command, "--steps", 2, "--checkpoints", "saved")
    assert output(*command, "--steps", 4, "--checkpoints", "saved") == output(*command, "--steps", 4)


@pytest.mark.parametrize(
    ("text", "prompt", "cause"), [("short", "s", "over 48 characters"), ("ab" * 30, "c", "never uses 'c'")]
)
def test_the_language_model_refuses_what_it_cannot_use(text, prompt, cause):
    Path("text.txt").write_text(text)
    done = run(BIN / "examples/language_model", "text.txt", "--prompt", prompt)
    assert done.returncode == 1
    assert cause in done.stderr


def test_the_eager_example_finds_the_slope_of_the_sine():
    assert float(output(BIN / "examples/eager").rpartition("slope=")[2]) == pytest.approx(1, abs=0.15)
