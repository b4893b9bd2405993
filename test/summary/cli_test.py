"""`engine logs` on files that other writers made, and the debugging flags of `engine run`."""

import csv
import io
import os
import pty
import random
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sanitizer import IS_SANITIZED
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_ndarray, make_tensor_proto

ENGINE = Path(__file__).parents[2] / "bazel-bin/cli/engine"
VERSION = Event(file_version="brain.Event:2")


def scalar(tag, step, value):
    return Event(wall_time=1700000000.25, step=step, summary={"value": [{"tag": tag, "simple_value": value}]})


def start(step):
    return Event(step=step, session_log=SessionLog(status=SessionLog.START))


def records(*events):
    out = io.BytesIO()
    for event in events:
        RecordWriter(out).write(event if isinstance(event, bytes) else event.SerializeToString())
    return out.getvalue()


def write(folder, content, number=1):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"events.out.tfevents.{number:010}.host").open("ab") as file:
        file.write(content)


def engine(*arguments, status=0, **options):
    done = subprocess.run([ENGINE, *arguments], capture_output=True, timeout=60, **options)
    assert done.returncode == status, done.stderr
    return done.stdout.decode(), done.stderr.decode()


def rows(folder, *options):
    table = csv.DictReader(io.StringIO(engine("logs", folder, "--csv", *options)[0], newline=""))
    return [(row["run"], row["tag"], int(row["step"]), float(row["value"])) for row in table]


@pytest.fixture
def runs(tmp_path):
    write(tmp_path, records(VERSION, *(scalar("loss", step, 8 - step) for step in range(8))))
    write(tmp_path / "a/b", records(VERSION, scalar("loss", 0, 2), scalar("loss", 7, 3), scalar("rate", 0, 0.5)))
    return tmp_path


def test_the_table_has_each_run_and_tag_with_last_min_max_and_a_sparkline(runs):
    old_histogram = {"tag": "w", "histo": {"min": 1, "max": 2, "bucket_limit": [0, 9], "bucket": [0, 4]}}
    write(runs, records(Event(step=3, summary={"value": [old_histogram]})))
    assert engine("logs", runs)[0].splitlines() == [
        "run  tag   points  step  last  min  max  trend",
        ".    loss       8     7     1    1    8  █▇▆▅▄▃▂▁",
        ".    w          1     3  1 ███████████████ 2          4 values",
        "a/b  loss       2     7     3    2    3  ▁█",
        "a/b  rate       1     0   0.5  0.5  0.5  ▅",
    ]


def test_csv_has_the_chosen_tags_with_their_runs_and_times(runs):
    assert engine("logs", runs, "--csv", "--tag", "^r")[0] == (
        "run,tag,step,value,wall_time\na/b,rate,0,0.5,1700000000.250000\n"
    )
    assert len(rows(runs, "--tag", "oss", "--tag", "rate")) == 11
    assert "regular expression" in engine("logs", runs, "--tag", "(", status=1)[1]


def test_a_plot_overlays_the_runs_of_a_tag(runs):
    lines = engine("logs", runs, "--plot", "--tag", "loss")[0].splitlines()
    assert lines[0] == "loss"
    assert lines[1].startswith("           8 ┤*")
    assert lines[12].endswith("*")
    assert any("oo" in line for line in lines[2:12])
    assert [line.split() for line in lines[-3:]] == [
        ["step", "0", "7"],
        ["**", ".", "last", "1"],
        ["oo", "a/b", "last", "3"],
    ]


def test_values_that_are_not_finite_do_not_upset_the_table_or_the_plot(tmp_path):
    values = [1, float("nan"), float("inf"), -3e38]
    write(tmp_path, records(VERSION, *(scalar("a", *point) for point in enumerate(values)), scalar("b", 0, values[1])))
    assert engine("logs", tmp_path)[0].splitlines()[1].split()[4:] == ["-3e+38", "-3e+38", "inf", "█!!▁"]
    assert engine("logs", tmp_path, "--plot")[0].endswith("b\n  no finite values\n")


@pytest.mark.parametrize("seed", range(20))
def test_restarts_leave_what_the_python_loader_shows(tmp_path, seed):
    chance = random.Random(seed)
    for number in range(3):
        events = [VERSION] if chance.random() < 0.4 else []
        for _ in range(30):
            step, tag, kind = chance.randrange(-2, 20), chance.choice("abc"), chance.random()
            new_form = Event(step=step, summary=scalar_pb(tag, chance.random()))
            if kind < 0.2:
                new_form.summary.value[0].tensor.CopyFrom(make_tensor_proto(np.array([step], chance.choice("dql"))))
            events.append(start(step) if kind < 0.05 else new_form if kind < 0.5 else scalar(tag, step, kind))
        write(tmp_path, records(*events), number)
    loader = EventAccumulator(str(tmp_path), tensor_size_guidance={"scalars": 0}).Reload()
    expected = [
        (".", tag, event.step, make_ndarray(event.tensor_proto).item())
        for tag in "abc"
        for event in loader.Tensors(tag)
    ]
    assert sorted(rows(tmp_path), key=lambda row: row[1]) == expected


def damaged(kind):
    record = bytearray(records(scalar("a", 1, 1)))
    if kind == "cut":
        return record[:-1]
    if kind == "not an event":
        return records(b"\xff", scalar("a", 2, 2))
    record[{"length": 0, "payload": 14}[kind]] ^= 0x40
    return record + records(scalar("a", 2, 2))


@pytest.mark.parametrize("kind", ["cut", "length", "payload", "not an event"])
def test_damage_gives_a_warning_and_what_came_before_it_and_in_later_files(tmp_path, kind):
    write(tmp_path, records(VERSION, scalar("a", 0, 0)) + damaged(kind))
    write(tmp_path, records(VERSION, scalar("a", 3, 3)), number=2)
    assert [row[2] for row in rows(tmp_path)] == [0, 3]
    assert "warning: " + str(tmp_path / "events.out.tfevents.0000000001.host") in engine("logs", tmp_path)[1]


def test_tags_and_runs_cannot_inject_escapes_or_formulas(tmp_path):
    tags = ["\x1b[2J\x9b", "=1+1", "@x", 'two\r\nlines, "quoted"']
    write(tmp_path / "-run\x1b", records(VERSION, *(scalar(tag, 0, -1) for tag in tags)))
    assert rows(tmp_path) == [("'-run\\x1b", tag, 0, -1) for tag in ["\\x1b[2J\\u009b", "'=1+1", "'@x", tags[3]]]
    for options in ([], ["--plot"]):
        assert not set(engine("logs", tmp_path, *options)[0]) & set("\x1b\x9b\r")


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(runs, no_color, coloured):
    ours, theirs = pty.openpty()
    subprocess.run([ENGINE, "logs", runs], stdout=theirs, env={**os.environ, "NO_COLOR": no_color}, check=True)
    assert (b"\x1b[" in os.read(ours, 4096)) == coloured
    os.close(ours)
    os.close(theirs)


def test_a_missing_folder_is_an_error_and_an_empty_one_is_explained(tmp_path):
    assert str(tmp_path / "none") in engine("logs", tmp_path / "none", status=1)[1]
    (tmp_path / "loop").symlink_to(tmp_path)
    assert engine("logs", tmp_path) == ("", f"there are no event files in {tmp_path}\n")


def test_a_long_log_is_read_in_little_memory(tmp_path):
    write(tmp_path, records(VERSION) + records(*(scalar("a", step, step) for step in range(100))) * 30_000)

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (32 << 20, 32 << 20))

    # A sanitizer maps terabytes.
    table = engine("logs", tmp_path, preexec_fn=None if IS_SANITIZED else limit)[0]
    assert table.splitlines()[1].split()[:7] == [".", "a", "3000000", "99", "99", "0", "99"]


@pytest.fixture
def follow():
    followers = []

    def start_following(*arguments):
        followers.append(
            subprocess.Popen(
                ["timeout", "60", ENGINE, "logs", "--follow", *arguments], stdout=subprocess.PIPE, text=True
            )
        )
        return followers[-1].stdout

    yield start_following
    for follower in followers:
        follower.terminate()
        follower.communicate()


def test_following_shows_finished_records_and_new_runs(tmp_path, follow):
    second = records(scalar("a", 1, 1))
    write(tmp_path, records(VERSION, scalar("a", 0, 0)) + second[:20])
    lines = follow(tmp_path, "--csv")
    assert [lines.readline()[:6], lines.readline()[:6]] == ["run,ta", ".,a,0,"]
    write(tmp_path, second[20:])
    assert lines.readline().startswith(".,a,1,1,")
    write(tmp_path / "new", records(VERSION, scalar("b", 5, 5)))
    assert lines.readline().startswith("new,b,5,5,")


def test_a_followed_table_forgets_what_a_restart_withdraws(tmp_path, follow):
    write(tmp_path, records(VERSION, start(0), scalar("a", 0, 1), scalar("a", 1, 9)))
    lines = follow(tmp_path)
    assert [lines.readline() for _ in range(3)][1].split()[2:7] == ["2", "1", "9", "1", "9"]
    write(tmp_path, records(start(1), scalar("a", 1, 2)))
    assert [lines.readline() for _ in range(3)][1].split()[2:7] == ["2", "1", "2", "1", "2"]


def node(name, op, *inputs, attrs=""):
    return f'node {{ name: "{name}" op: "{op}" input: {list(inputs)} {attrs} }}\n'


def const(name, kind, field, value):
    tensor = f"tensor {{ dtype: {kind} tensor_shape {{}} {field}: {value!r} }}"
    return node(name, "Const", attrs=f'attr {{ key: "value" value {{ {tensor} }} }} {dtype(kind)}')


def dtype(kind):
    return f'attr {{ key: "dtype" value {{ type: {kind} }} }}'


@pytest.fixture
def model(tmp_path):
    """A graph as TensorFlow writes one, in which `count` falls from 2 by one a step."""
    strings = {"tag": "count", "other_tag": "other", "v2_tag": "v2", "folder": str(tmp_path / "named"), "suffix": ""}
    (tmp_path / "model.pbtxt").write_text(
        "".join(const(name, "DT_STRING", "string_val", text) for name, text in strings.items())
        + const("one", "DT_FLOAT", "float_val", 1)
        + const("two", "DT_FLOAT", "float_val", 2)
        + const("ten", "DT_INT32", "int_val", 10)
        + const("seven", "DT_INT64", "int64_val", 7)
        + node("count", "VariableV2", attrs=dtype("DT_FLOAT") + ' attr { key: "shape" value { shape {} } }')
        + node("init", "Assign", "count", "two")
        + node("tick", "AssignSub", "count", "one")
        + node("log", "Log", "count")
        + node("unused", "Print", "log", "log")
        + node("unfed", "Placeholder", attrs=dtype("DT_FLOAT"))
        + node("summary", "ScalarSummary", "tag", "count")
        + node("other", "ScalarSummary", "other_tag", "unfed")
        + node("writer", "SummaryWriter")
        + node("create", "CreateSummaryFileWriter", "writer", "folder", "ten", "ten", "suffix")
        + node("write", "WriteScalarSummary", "writer", "seven", "v2_tag", "two", "^create")
    )
    return ["run", tmp_path / "model.pbtxt", "--init", "init", "--target", "tick"]


def test_run_prints_tensors_and_summaries(model):
    assert engine(*model, "--print", "log", "--print", "summary")[0] == "log float32 [] = 0\ncount = 1\n"


def test_run_logs_the_graph_and_the_summaries_that_it_can_compute_to_the_callers_folder(model, tmp_path):
    _, warnings = engine(*model, "--steps", "2", "--logdir", tmp_path / "logs")
    assert sorted(rows(tmp_path)) == [("logs", "count", 0, 2), ("logs", "count", 1, 1), *[("logs", "v2", 7, 2)] * 2]
    assert warnings == "warning: the summary 'other' is left out: 'unfed' is not fed\n"
    assert len(EventAccumulator(str(tmp_path / "logs")).Reload().Graph().node) == 20
    assert not (tmp_path / "named").exists()


def add_call(model, function, inputs, outputs):
    """Adds the function `f`, and a node `call` that runs it. `inputs` gives the type of each argument by its name."""
    types = {"Tin": inputs.values(), "Tout": outputs}
    attrs = 'attr { key: "f" value { func { name: "f" } } }' + "".join(
        f'attr {{ key: "{key}" value {{ list {{ type: [{", ".join(kinds)}] }} }} }}' for key, kinds in types.items()
    )
    signature = "".join(f'input_arg {{ name: "{name}" type: {kind} }}' for name, kind in inputs.items())
    signature += "".join(f'output_arg {{ name: "y" type: {kind} }}' for kind in outputs)
    with model[1].open("a") as file:
        file.write(node("call", "StatefulPartitionedCall", *inputs, attrs=attrs))
        file.write(f'library {{ function {{ signature {{ name: "f" {signature} }} {function} }} }}')


def test_run_logs_a_summary_that_a_function_writes(model, tmp_path):
    inputs = {"writer": "DT_RESOURCE", "seven": "DT_INT64", "other_tag": "DT_STRING", "one": "DT_FLOAT"}
    write_op = f'node_def {{ name: "n" op: "WriteScalarSummary" input: {list(inputs)} }}'
    add_call(model, write_op + ' control_ret { key: "n" value: "n" }', inputs, [])
    engine(*model, "--logdir", tmp_path / "logs")
    assert ("logs", "other", 7, 1) in rows(tmp_path)


def test_run_leaves_out_a_summary_whose_function_needs_an_unknown_op(model, tmp_path):
    add_call(model, 'node_def { name: "n" op: "Unheard" } ret { key: "y" value: "n:output:0" }', {}, ["DT_FLOAT"])
    with model[1].open("a") as file:
        file.write(node("odd", "ScalarSummary", "other_tag", "call"))
    _, warnings = engine(*model, "--logdir", tmp_path / "logs")
    assert "the summary 'odd' is left out: it needs the op Unheard" in warnings
    assert ("logs", "count", 0, 2) in rows(tmp_path)


def test_inspect_logs_the_graph(model, tmp_path):
    engine("inspect", model[1], "--logdir", tmp_path / "logs")
    assert "tick" in [found.name for found in EventAccumulator(str(tmp_path / "logs")).Reload().Graph().node]


def test_run_checks_numerics_only_when_asked(model):
    assert engine(*model, "--steps", "3", "--print", "log")[0].endswith("nan\n")
    _, error = engine(*model, "--steps", "3", "--print", "log", "--check-numerics", status=1)
    assert "'log' produced NaN" in error
    assert "'count:0': float32 [], from -1 to -1" in error


def test_run_profiles_nodes_and_reports_unreached_prints(model):
    table, warnings = engine(*model, "--print", "log", "--profile", "--report-unreached-prints")
    assert {line.split()[-1] for line in table.splitlines()[2:-1]} == {"tick", "log"}
    assert warnings == "warning: the print 'unused' did not run: nothing that was run uses its result\n"
