"""Real TensorFlow imports the graphs that the engine exports, and computes the same. Run by ./dev test --interop."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

ROOT = Path(__file__).parents[2]
MODELS = ROOT / "test/io/data"
ENGINE = ROOT / "bazel-bin/cli/engine"
STEPS = 3
# Optimizing a tiny graph takes TensorFlow far longer than running it.
UNOPTIMIZED = tf.compat.v1.ConfigProto(
    inter_op_parallelism_threads=-1,
    intra_op_parallelism_threads=1,
    graph_options={"rewrite_options": {"disable_meta_optimizer": True}, "optimizer_options": {"opt_level": "L0"}},
)

# The engine takes some types and layouts for which TensorFlow has no CPU kernel. That is no fault of an export.
TENSORFLOW_LACKS = re.compile(
    "is not in the list of allowed values|No OpKernel was registered|No registered '.*' OpKernel"
    "|only supports NHWC|do not yet support dilation|grouped convolutions are not supported"
)

# Rows, numbered among those of their op that have outputs, that show where the engine differs on purpose.
KNOWN_DIFFERENCES = {
    "_.*": "an op of the compiler's own",
    "(Ref)?(Enter|Exit|NextIteration|LoopCond)-.*|RefIdentity-1": "a loop wired by hand, with constants outside it",
    ".*SparseApply.*": "TensorFlow applies a repeated index twice; the engine's optimizers never export one",
    "Cast-1": "TensorFlow leaves NaN and overflow undefined",
    "FusedBatchNormV2-1": "TensorFlow leaves its reserve outputs uninitialized",
    "GatherNd-3": "TensorFlow cannot scatter with indices of no coordinates",
    "MaxPool-7|TopKV2-4": "TensorFlow drops or misplaces NaN",
    "RaggedTensorToTensor-1|TensorListStack-2": "TensorFlow needs a shape that is here a placeholder",
    "Range-5": "TensorFlow overflows",
    "Round-2": "TensorFlow rounds integers wrongly",
    "Transpose-3": "TensorFlow aborts on a negative axis",
}

# The engine encodes these in its own way, which test/summary has TensorBoard read. TensorFlow must only run them.
REENCODED_SUMMARIES = re.compile("(Audio|Histogram|Image|Tensor)Summary(V2)?-.*")


def load(path):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
    return graph


def compare(path):
    """Runs exported_init, exported_step and each exported_result in both, and asserts that the results agree."""
    graph = load(path)
    names = [op.name for op in graph.get_operations()]
    results = [name for name in names if re.fullmatch(r"exported_result(_\d+)?", name)]
    targets = [name for name in names if name == "exported_step"]
    with tf.compat.v1.Session(graph=graph, config=UNOPTIMIZED) as session:
        session.run("exported_init")
        for target in targets * STEPS:
            session.run(target)
        expected = session.run([f"{name}:0" for name in results])

    flags = [f"--target={name}" for name in targets] + [f"--fetch={name}={path.parent / name}.npy" for name in results]
    subprocess.run([ENGINE, "run", path, "--init=exported_init", f"--steps={STEPS}", *flags], check=True)
    assert results
    for name, wanted in zip(results, expected, strict=True):
        ours, dtype = np.load(path.parent / f"{name}.npy"), graph.get_tensor_by_name(f"{name}:0").dtype
        assert ours.shape == np.shape(wanted), name
        if dtype.is_floating:
            tolerance = {2: 2e-2, 4: 1e-4, 8: 1e-7}[dtype.size]
            np.testing.assert_allclose(ours, np.asarray(wanted, np.float64), tolerance, tolerance, err_msg=name)
        elif REENCODED_SUMMARIES.fullmatch(path.stem):
            assert len(tf.compat.v1.Summary.FromString(wanted).value) == 1
        else:
            assert ours.tolist() == np.asarray(wanted).tolist(), name


def test_programs_with_optimizers_branches_and_loops_run_alike(tmp_path, subtests):
    subprocess.run([ROOT / "bazel-bin/test/interop/write_programs", tmp_path], check=True)
    paths = sorted(tmp_path.glob("*.pb"))
    assert paths
    for path in paths:
        with subtests.test(path.stem):
            compare(path)


def test_each_row_of_the_op_table_and_its_gradients_run_alike(tmp_path, subtests):
    table = ROOT / "bazel-bin/test/ops/op_table_test"
    subprocess.run([table, "[exports]"], env=os.environ | {"ENGINE_TEST_EXPORTS": str(tmp_path)}, check=True)
    paths = sorted(tmp_path.glob("*.pb"))
    assert paths
    for path in paths:
        with subtests.test(path.stem):
            for pattern, reason in KNOWN_DIFFERENCES.items():
                if re.fullmatch(pattern, path.stem):
                    pytest.skip(reason)
            try:
                compare(path)
            except (ValueError, tf.errors.OpError) as error:
                if isinstance(error, tf.errors.UnimplementedError) or TENSORFLOW_LACKS.search(str(error)):
                    pytest.skip("TensorFlow has no kernel for this type or layout")
                raise


@pytest.mark.parametrize(
    ("model", "init", "feeds", "output", "expected"),
    [
        ("keras", [], {"serving_default_x:0": [[1, 2]]}, "StatefulPartitionedCall_1:0", [[7]]),
        (
            "module",
            ["init_all_tables"],
            {"serving_default_words:0": ["two", "other"]},
            "StatefulPartitionedCall_1:1",
            [51, 62],
        ),
        ("version_1", [], {"x:0": [[1, 10, 100]]}, "y:0", [[631, 842]]),
    ],
)
def test_a_frozen_saved_model_runs_in_tensorflow(tmp_path, model, init, feeds, output, expected):
    subprocess.run([ENGINE, "freeze", MODELS / model, "-o", tmp_path / "frozen.pb"], check=True)
    with tf.compat.v1.Session(graph=load(tmp_path / "frozen.pb")) as session:
        session.run(init)
        np.testing.assert_allclose(session.run(output, feeds), expected, rtol=1e-6)
