"""The Gaussian process example, as its users run it."""

import subprocess
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

PROGRAM = Path(__file__).resolve().parents[2] / "bazel-bin/examples/gaussian_process"


def curve(run):
    events = EventAccumulator(str(run))
    events.Reload()
    return np.array([make_ndarray(event.tensor_proto) for event in events.Tensors("curve")])


def test_it_finds_the_noise_and_logs_a_band_that_holds_the_curve(tmp_path):
    output = subprocess.check_output([PROGRAM, tmp_path], text=True)
    figures = {name: float(value) for name, value in (item.split("=") for item in output.split())}
    assert 0.17 < figures["noise"] < 0.23
    assert figures["error"] < 0.1
    low, truth, high = (curve(tmp_path / run) for run in ("low", "truth", "high"))
    assert len(truth) == 101
    assert np.mean((low < truth) & (truth < high)) > 0.85
