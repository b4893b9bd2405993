"""The linear regression program, as its users run it."""

import csv
import io
import subprocess
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "bazel-bin/examples"
CLEAN = "size,age,price\n1.5,2,8.5\n2.5,1,8.25\n4.25,5,19.5\n3,7,21.75\n"


@pytest.fixture
def run(tmp_path):
    def run(text=None, *flags):
        if text is not None:
            (tmp_path / "data.csv").write_bytes(text.encode())
            flags = ("--data", "data.csv", *flags)
        command = [EXAMPLES / "linear_regression", "--logdir", "logs", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


def coefficients(done):
    assert done.returncode == 0, done.stderr
    rows = list(csv.reader(io.StringIO(done.stdout)))
    assert rows[0] == ["term", "coefficient"]
    return {term: float(value) for term, value in rows[1:]}


def as_csv(features, target):
    names = [f"x{i}" for i in range(features.shape[1])]
    rows = [",".join(map(repr, row)) for row in np.column_stack([features, target]).tolist()]
    return "\n".join([",".join([*names, "y"]), *rows])


def test_without_data_it_fits_the_built_in_points(run):
    done = run()
    assert coefficients(done) == pytest.approx({"intercept": 0.79880, "x": 0.25163}, abs=1e-5)
    assert "Converged after" in done.stderr
    assert "R² = 0.6928" in done.stderr


@pytest.mark.parametrize("correlation", [0, 0.9, 0.99999])
def test_it_reaches_the_least_squares_solution_at_any_scale_and_correlation(run, correlation):
    random = np.random.default_rng(1)
    unit = correlation**0.5 * random.normal(size=(60, 1)) + (1 - correlation) ** 0.5 * random.normal(size=(60, 4))
    scales, offsets = np.array([1e-6, 1, 1e3, 1e7]), np.array([0, 2000, -5, 1e9])
    target = unit @ [1, -2, 3, 4] + random.normal(size=60)
    first, *slopes = np.linalg.lstsq(np.column_stack([np.ones(60), unit]), target)[0]
    expected = [first - slopes / scales @ offsets, *(slopes / scales)]
    assert list(coefficients(run(as_csv(unit * scales + offsets, target))).values()) == pytest.approx(
        expected, rel=1e-6
    )


def test_the_target_and_features_can_be_chosen_among_columns_of_text(run):
    done = run("y,town,a,b\n5,Ulm,1,9\n7,Bern,2,4\n9,Linz,3,8\n", "--target", "y", "--features", "a")
    assert coefficients(done) == pytest.approx({"intercept": 3, "a": 2})


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("\n", "\n\n"),
        "House prices\n\n" + CLEAN,
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    ],
)
def test_a_file_gives_the_same_fit_however_it_was_saved(run, text):
    assert coefficients(run(text)) == coefficients(run(CLEAN))


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (CLEAN.replace("2.5,1", "2.5,"), [], "data.csv, line 3, column 2"),
        (CLEAN.replace("19.5", "n/a"), [], "data.csv, line 4, column 3"),
        (CLEAN.replace("3,7,", "3,"), [], "data.csv, line 5"),
        ("a,b,y\n1,4,2\n2,4,3\n3,4,5\n", [], "data.csv, line 1, column 2 ('b'): the column is constant"),
        ("a,y\n1e200,1\n-1e200,2\n0,3\n", [], "too large or too small"),
        ("a,b,y\n1,4,2\n2,5,3\n", [], "3 coefficients need as many rows"),
        ("y\n1\n2\n", [], "the only column"),
        (CLEAN, ["--target", "prise"], "'price'"),
        (CLEAN, ["--features", "size,price"], "the target cannot be a feature"),
        (None, ["--data", "absent.csv"], "absent.csv"),
        (None, ["--device", "gpu"], "the device 'gpu' is not available"),
    ],
)
def test_bad_input_gets_a_message_and_status_1(run, text, flags, message, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = run(text, *flags)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


@pytest.mark.parametrize("flags", [["--epochs", "0"], ["--bogus"], ["--target", "y"]])
def test_bad_usage_gets_status_2(run, flags):
    assert run(None, *flags).returncode == 2


def test_it_says_when_it_did_not_converge(run):
    assert "did not converge in 2 epochs" in run(CLEAN, "--epochs", "2").stderr


def test_column_names_stay_text_in_the_output(run):
    assert list(coefficients(run('"=1+1","a,b",y\n1,2,3\n2,1,5\n4,4,4\n'))) == ["intercept", "'=1+1", "a,b"]


def test_each_run_logs_to_a_folder_of_its_own(run, tmp_path):
    run()
    (first,) = tmp_path.glob("logs/*/*tfevents*")
    before = first.read_bytes()
    run()
    assert len({file.parent for file in tmp_path.glob("logs/*/*tfevents*")}) == 2
    assert first.read_bytes() == before


def test_the_print_flag_chooses_the_summaries_that_show(run):
    shown = {level: run(None, "--print", level).stderr for level in ("none", "normal", "verbose")}
    assert [level for level, text in shown.items() if "cost" in text] == ["normal", "verbose"]
    assert [level for level, text in shown.items() if "weights" in text] == ["verbose"]


def test_the_custom_op_example_trains_through_its_op():
    name, value = subprocess.check_output([EXAMPLES / "custom_op"], text=True).split("=")
    assert (name, float(value)) == ("centre", pytest.approx(3, abs=1e-3))
