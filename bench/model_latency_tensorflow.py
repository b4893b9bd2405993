"""What model_latency.cc does, in TensorFlow. The time that Python takes to import TensorFlow is not counted."""

import statistics
import sys
import time
import timeit
from pathlib import Path

import numpy as np
import tensorflow as tf

path, input_name, output_name, example_file, result_file = sys.argv[1:]
example = np.load(example_file)

start = time.perf_counter()
# A session, as TensorFlow Serving uses, has less overhead than an eager call.
with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    if Path(path).is_dir():
        signature = tf.compat.v1.saved_model.load(session, ["serve"], path).signature_def["serving_default"]
        input_name, output_name = signature.inputs[input_name].name, signature.outputs[output_name].name
    else:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(Path(path).read_bytes()), name="")
    predict = session.make_callable(output_name, [input_name])
    predict(example)
    first = time.perf_counter() - start
    times = timeit.repeat(lambda: predict(example), number=1, repeat=300)
    np.save(result_file, predict(example))
print(1000 * first, 1000 * statistics.median(times))
