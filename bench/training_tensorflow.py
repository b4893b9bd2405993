"""The training workloads in TensorFlow. usage: training_tensorflow.py WORKLOAD session|xla"""

import importlib
import os
import sys
from typing import Any

from training_workloads import RATES, THREADS, WORKLOADS, serve, values

workload = WORKLOADS[sys.argv[1]]
if sys.argv[2] == "xla":
    os.environ["TF_XLA_FLAGS"] = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"
else:
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
tf = importlib.import_module("tensorflow.compat.v1")  # It reads those when it is imported.
tf.disable_eager_execution()
parameters, inputs = values(workload)
p = [tf.Variable(array) for array in parameters]
x, y = (tf.Variable(array, trainable=False) for array in inputs)


def linreg() -> Any:
    return tf.reduce_sum(tf.square(x * p[0] + p[1] - y)) / 34


def chain() -> Any:
    return tf.reduce_sum(tf.square(tf.tanh(x * p[0] + 0.5) * tf.sigmoid(x - p[0]) - y))


def linear(h: Any, w: Any, b: Any) -> Any:
    return tf.nn.bias_add(tf.matmul(h, w), b)


def mlp(h: Any = x, weights: list[Any] = p) -> Any:
    for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        h = tf.nn.relu(linear(h, w, b))
    logits = linear(h, *weights[-2:])
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tf.reshape(y, [-1]), logits=logits))


def convnet() -> Any:
    h = x
    for i in (0, 2):
        h = tf.nn.max_pool2d(tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(h, p[i], 1, "SAME"), p[i + 1])), 2, 2, "VALID")
    return mlp(tf.reshape(h, [h.shape[0], -1]), p[4:])


def lstm() -> Any:
    h = c = tf.zeros([32, 128])
    for step in tf.unstack(x, axis=1):
        i, f, g, o = tf.split(linear(tf.concat([step, h], 1), p[0], p[1]), 4, 1)
        c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
        h = tf.sigmoid(o) * tf.tanh(c)
    return mlp(h, p[2:])


def norm(h: Any, scale: Any, offset: Any) -> Any:
    return tf.nn.batch_normalization(h, *tf.nn.moments(h, [1], keepdims=True), offset, scale + 1, 1e-5)


def transformer() -> Any:
    h = tf.gather(tf.identity(p[0]), tf.reshape(x, [-1]))
    for g1, b1, qkv, qkv_b, out, out_b, g2, b2, up, up_b, down, down_b in (p[1:13], p[13:25]):
        heads = tf.reshape(linear(norm(h, g1, b1), qkv, qkv_b), [8, 64, 3, 4, 32])
        q, k, v = tf.unstack(tf.transpose(heads, [2, 0, 3, 1, 4]))
        mixed = tf.matmul(tf.nn.softmax(tf.matmul(q, k, transpose_b=True) * 32**-0.5), v)
        h += linear(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, 128]), out, out_b)
        wide = linear(norm(h, g2, b2), up, up_b)
        h += linear(0.5 * wide * (1 + tf.erf(wide * 2**-0.5)), down, down_b)
    return mlp(h, p[25:])


loss = globals()[workload.model]()
optimizers = {
    "sgd": tf.train.GradientDescentOptimizer(RATES["sgd"]),
    "momentum": tf.train.MomentumOptimizer(RATES["momentum"], 0.9),
    "adam": tf.train.AdamOptimizer(RATES["adam"]),
}
target = optimizers[workload.optimizer].minimize(loss) if workload.optimizer else loss
config = tf.ConfigProto(intra_op_parallelism_threads=THREADS, inter_op_parallelism_threads=THREADS)
with tf.Session(config=config) as session:
    session.run(tf.global_variables_initializer())
    run_step = session.make_callable(target)
    serve(lambda steps: [run_step() for _ in range(steps)], lambda: session.run(loss))
