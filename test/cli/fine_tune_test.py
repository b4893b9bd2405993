"""examples/fine_tune, on its own data and on a Keras model."""

import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


def final_accuracy(*arguments):
    report = subprocess.check_output([ROOT / "bazel-bin/examples/fine_tune", *arguments], text=True)
    return float(report.split()[-1])


def test_it_learns_without_arguments():
    assert final_accuracy() > 0.95


def test_a_tuned_saved_model_is_frozen_into_a_graph_that_predicts_the_new_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.float32([[2, 2], [3, 1], [-1, 0], [-2, 1]]))
    np.save("labels.npy", [0, 0, 1, 1])
    model = ROOT / "test/io/data/keras"
    assert final_accuracy(model, "serving_default_x", "net_1/hidden_1/Relu", "x.npy", "labels.npy", "tuned.pb") == 1
    run = "run tuned.pb --feed base/serving_default_x=x.npy --fetch logits=logits.npy"
    subprocess.check_call([ROOT / "bazel-bin/cli/engine", *run.split()])
    assert np.load("logits.npy").argmax(1).tolist() == [0, 0, 1, 1]
