"""Starts real TensorBoard on loopback, and reads the examples' logs back through both of its loaders."""

import html
import io
import json
import re
import signal
import struct
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
import wave
from pathlib import Path

import pytest

BIN = Path(__file__).parents[2] / "bazel-bin"
LOADERS = {
    "python": ["--load_fast=false"],
    "rust": ["--load_fast=true", "--extra_data_server_flags=--host=127.0.0.1"],
}
TRIAL = "tour/fast"


class Board:
    def __init__(self, url, awkward):
        self.url = url
        self.awkward = awkward
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def raw(self, path, **query):
        address = f"{self.url}data/plugin/{path}" + ("?" + urllib.parse.urlencode(query) if query else "")
        return self.opener.open(address, timeout=60)

    def get(self, path, until=bool, raw=False, **query):
        """Loading is asynchronous, so this asks again until the answer is complete."""
        deadline = time.monotonic() + 30
        while True:
            try:
                body = self.raw(path, **query).read()
                answer = body if raw else json.loads(body)
                if until(answer):
                    return answer
            except urllib.error.HTTPError as error:
                answer = error
            assert time.monotonic() < deadline, f"{path} {query} gives {answer}"
            time.sleep(0.1)

    def series(self, path, run, tag, count=1, **query):
        return self.get(path, lambda points: len(points) >= count, run=run, tag=tag, **query)

    def scalars(self, run, tag, count=1):
        return [(step, value) for _, step, value in self.series("scalars/scalars", run, tag, count)]

    def graph(self, run, holding=""):
        return self.get("graphs/graph", lambda text: holding.encode() in text, raw=True, run=run).decode()

    def hparams(self, run):
        request = json.dumps({"sliceSize": 99, "allowedStatuses": ["STATUS_UNKNOWN", "STATUS_SUCCESS"]})

        def group_in(answer):
            return [group for group in answer.get("sessionGroups", []) if group["name"] == run]

        return group_in(self.get("hparams/session_groups", group_in, request=request))[0]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    root = tmp_path_factory.mktemp("examples")
    for name, command in {"tour": ["tensorboard_tour"], "linear": ["linear_regression", "--logdir"]}.items():
        subprocess.run([BIN / "examples" / command[0], *command[1:], root / "new"], check=True, capture_output=True)
        (run,) = (root / "new").iterdir()
        run.rename(root / name)
    return root


@pytest.fixture(scope="module", params=LOADERS)
def board(request, examples, tmp_path_factory):
    logs = tmp_path_factory.mktemp("logs")
    subprocess.run(["cp", "-r", examples / "tour", examples / "linear", logs], check=True)
    command = [sys.executable, "-m", "tensorboard.main", f"--logdir={logs}", "--host=127.0.0.1", "--port=0"]
    command += ["--reload_interval=1", "--samples_per_plugin=scalars=100000,images=100", *LOADERS[request.param]]
    output = tmp_path_factory.mktemp("server") / "output"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([BIN / "test/summary/awkward_logs", logs], **pipes) as awkward, output.open("w") as sink:
        assert awkward.stdout.readline() == b"ready\n"
        server = subprocess.Popen(command, stdout=sink, stderr=sink)
        try:
            while not (url := re.search(r"(http://127.0.0.1:\d+/) \(Press", output.read_text())):
                assert server.poll() is None, output.read_text()
                time.sleep(0.1)
            yield Board(url[1], awkward)
        finally:
            server.send_signal(signal.SIGTERM)
            server.wait()


def shown(markup):
    """The text that a browser shows."""
    return html.unescape(re.sub("<[^>]*>", "", markup))


def test_the_regression_has_a_cost_for_each_epoch_that_falls_to_the_least_squares_one(board):
    least = pytest.approx(1 - 0.6928760, abs=1e-5)
    points = board.get("scalars/scalars", lambda found: found and found[-1][2] == least, run="linear", tag="cost")
    assert [step for _, step, _ in points] == list(range(len(points)))
    costs = [cost for _, _, cost in points]
    assert costs[0] == pytest.approx(1)
    assert costs == sorted(costs, reverse=True) and len({round(cost, 3) for cost in costs}) > 10


def test_the_regression_logs_its_coefficients_and_residuals(board):
    slope = pytest.approx(0.251635, abs=1e-6)
    board.get("scalars/scalars", lambda found: found and found[-1][2] == slope, run="linear", tag="coefficients/x")
    ((_, _, buckets),) = board.get("histograms/histograms", run="linear", tag="residuals")
    assert sum(count for _, _, count in buckets) == 17


def test_the_regression_graph_collapses_to_a_handful_of_boxes_with_shapes(board):
    graph = board.graph("linear")
    nodes = re.findall(r'^  name: "([^"]*)"\n  op: "(\w*)"', graph, re.MULTILINE)
    boxes = {name.split("/")[0] for name, _ in nodes}
    assert boxes == {"inputs", "model", "cost", "gradients", "optimizer", "summaries", "init"}
    assert "_output_shapes" in graph


def test_a_graph_op_logs_a_scalar_at_each_value_of_the_step_variable(board):
    points = board.scalars(TRIAL, "loss", 300)
    assert [step for step, _ in points] == list(range(300))
    assert points[-1][1] < points[0][1] / 2


def test_histograms_also_show_as_distributions(board):
    events = board.series("histograms/histograms", TRIAL, "hidden/weights", 15)
    assert [step for _, step, _ in events] == list(range(0, 300, 20))
    assert all(sum(count for _, _, count in buckets) == 32 for _, _, buckets in events)
    _, _, percentiles = board.series("distributions/distributions", TRIAL, "hidden/weights")[0]
    assert percentiles[0][1] == pytest.approx(events[0][2][0][0])


def test_images_are_served_as_png_and_videos_as_gif(board):
    image = board.raw("images/individualImage?" + board.series("images/images", TRIAL, "plane", 15)[-1]["query"])
    assert image.headers["Content-Type"] == "image/png"
    assert struct.unpack(">II", image.read()[16:24]) == (48, 48)
    video = board.raw("images/individualImage?" + board.series("images/images", TRIAL, "learning")[0]["query"])
    assert video.headers["Content-Type"] == "image/gif"
    assert video.read().count(b"\x21\xf9\x04\x00\x14\x00") == 15  # Each frame's delay of 0.2 s.


def test_audio_is_served_as_wav(board):
    sound = board.raw("audio/individualAudio?" + board.series("audio/audio", TRIAL, "tone")[0]["query"])
    assert sound.headers["Content-Type"] == "audio/wav"
    with wave.open(io.BytesIO(sound.read())) as clip:
        assert (clip.getframerate(), clip.getnframes(), clip.getnchannels()) == (8000, 4000, 1)


def test_markdown_is_rendered_when_asked_for(board):
    assert "<strong>spirals</strong>" in board.series("text/text", TRIAL, "notes")[0]["text"]


@pytest.mark.parametrize("markdown", ["true", "false"])
def test_other_text_stays_literal(board, markdown):
    text = board.series("text/text", "odd", "literal", markdown=markdown)[0]["text"]
    assert shown(text) == "# a *b* <script>c</script> &amp; `d`\n\n\t[e](f) </pre> \ufffd"
    assert shown(board.series("text/text", "odd", "table", markdown=markdown)[0]["text"]).split() == ["*a*", "b|c"]


def test_pr_curves_count_every_example(board):
    curves = board.get("pr_curves/pr_curves", lambda runs: len(runs[TRIAL]) == 15, run=TRIAL, tag="classes")[TRIAL]
    last = curves[-1]
    assert (last["true_positives"][0], last["false_positives"][0], last["recall"][0]) == (100, 100, 1)
    assert max(last["precision"]) > 0.9
    assert board.get("pr_curves/pr_curves", run="odd", tag="no_examples")["odd"][0]["step"] == 0


def test_hparams_come_with_their_metrics(board):
    board.scalars(TRIAL, "final_loss")
    group = board.hparams(TRIAL)
    assert {name: group["hparams"][name] for name in ("learning_rate", "optimizer")} == {
        "learning_rate": 0.05,
        "optimizer": "Adam",
    }
    assert "final_loss" in [metric["name"]["tag"] for metric in group["metricValues"]]
    assert board.hparams("odd")["hparams"] == {"rate": 0.1, "limit": "inf", "na\ufffdme": "\ufffd"}


def test_a_profile_gives_time_and_memory_for_nodes_of_the_graph(board):
    profile = board.get("graphs/run_metadata", raw=True, run=TRIAL, tag="profile_step_300").decode()
    assert 'device: "/device:CPU:0"' in profile
    hidden = re.search(r'node_name: "hidden/tanh".*?all_end_rel_micros: (\d+).*?total_bytes: (\d+)', profile, re.DOTALL)
    assert int(hidden[1]) > 0
    assert int(hidden[2]) == 200 * 16 * 4
    graph = board.graph(TRIAL)
    assert all(f'name: "{name}"' in graph for name in re.findall('node_name: "([^"]*)"', profile))


def test_embeddings_keep_each_label_with_its_vector(board):
    board.get("projector/runs", lambda runs: TRIAL in runs and "odd" in runs)
    assert len(board.get("projector/tensor", raw=True, run=TRIAL, name="hidden")) == 200 * 16 * 4
    assert board.get("projector/metadata", raw=True, run=TRIAL, name="hidden").split() == [b"0", b"1"] * 100
    assert board.get("projector/tensor", raw=True, run="odd", name='a "b"') == struct.pack("2f", 1, 2)
    assert board.get("projector/metadata", raw=True, run="odd", name='a "b"') == b"(blank)\nx\\x09y\\nz\n"


def test_odd_scalars_and_tags_load(board):
    assert board.scalars("odd", "refused") == [(0, 1)]
    assert board.scalars("odd", "scalar", 4) == [(0, 0), (1, "NaN"), (2, "-Infinity"), (3, 0.5)]
    assert board.scalars("odd", "integer") == [(0, 7)]
    assert board.scalars("odd", "bad \ufffd tag") == [(0, 1)]
    assert board.get("images/tags", lambda runs: "odd" in runs)["odd"]["none"]["samples"] == 0


@pytest.mark.parametrize(
    ("tag", "buckets"),
    [("empty", []), ("only_nan", []), ("constant", [[2, 2, 3]]), ("mixed", [[1, 2, 1], [2, 3, 1]])],
)
def test_odd_histograms_load_with_finite_edges(board, tag, buckets):
    assert board.series("histograms/histograms", "odd", tag)[0][2] == buckets
    percentiles = board.series("distributions/distributions", "odd", tag)[0][2]
    assert all(isinstance(value, float | int) for _, value in percentiles)


def test_a_resumed_run_has_one_clean_curve_and_its_latest_graph(board):
    clean = [[step, step] for step in range(9)]
    board.get("scalars/scalars", lambda points: [point[1:] for point in points] == clean, run="resumed", tag="loss")
    assert '"first"' not in board.graph("resumed", holding='"second"')


def test_two_writers_on_one_folder_both_stay_live(board):
    for count in (1, 2):
        board.awkward.stdin.write(b"\n")
        board.awkward.stdin.flush()
        for tag in ("late", "early"):
            assert board.scalars("shared", tag, count) == [(step, step) for step in range(count)]
