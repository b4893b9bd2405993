"""Writes the small models beside this file with TensorFlow. Their weights are simple enough to check by hand."""

import os
import shutil
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

v1 = tf.compat.v1


def keras_model():
    """relu(x * [[1, -1], [2, 1]] + [0, 1]), normalized to (h - 1) / 2, and summed with the weights [1, 10]."""
    x = keras.Input((2,), name="x")
    hidden = keras.layers.Dense(2, activation="relu", name="hidden")(x)
    y = keras.layers.Dense(1, use_bias=False, name="out")(
        keras.layers.BatchNormalization(epsilon=0.5, name="norm")(hidden)
    )
    model = keras.Model(x, y, name="net")
    weights = [[1, -1], [2, 1]], [0, 1], [1, 1], [0, 0], [1, 1], [3.5, 3.5], [[1], [10]]
    model.set_weights([np.array(item, np.float32) for item in weights])
    model.export("keras", verbose=False)


class Module(tf.Module):
    """Variables that are read inside a loop and a branch, one that is written, and a lookup table."""

    def __init__(self):
        self.rows = tf.Variable([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], name="rows")
        self.scale = tf.Variable(10.0, name="scale", trainable=False)
        self.calls = tf.Variable(5, name="calls")
        self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["one", "two"], [1, 2]), 0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "words")])
    def embed(self, words):
        ids = self.table.lookup(words)
        total = tf.zeros([2])
        for i in tf.range(tf.size(ids)):
            row = tf.gather(self.rows, ids[i])
            total += row * self.scale if ids[i] > 0 else row
        return {"total": total, "ids": ids}

    @tf.function(input_signature=[])
    def count(self):
        return {"calls": self.calls.assign_add(1)}


def version_1():
    """y = x * w + b, where w is saved in two slices, with one graph for serving and one for training."""
    with v1.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        initial = v1.constant_initializer(0)
        w = v1.get_variable(
            "w", [3, 2], initializer=initial, partitioner=v1.fixed_size_partitioner(2), use_resource=True
        )
        b = v1.get_variable("b", [2], initializer=initial, use_resource=False)
        y = tf.add(tf.matmul(x, w), b, "y")
        v1.Variable(["", "ab"], name="words", trainable=False)
        v1.Variable([True, False], name="flags", trainable=False)
        session.run(v1.global_variables_initializer())
        for variable, value in zip([*w, b], [[[1, 2], [3, 4]], [[5, 6]], [100, 200]], strict=True):
            variable.load(value)
        builder = v1.saved_model.Builder("version_1")
        signature = v1.saved_model.predict_signature_def({"in": x}, {"out": y})
        builder.add_meta_graph_and_variables(session, ["serve"], {"predict": signature}, strip_default_attrs=True)
        builder.add_meta_graph(["train", "gpu"], strip_default_attrs=True)
        builder.save()


def checkpoint():
    """y = x * w + b with w = [2, 3] and b = 1, beside a local variable that is not saved."""
    with v1.Graph().as_default(), v1.Session() as session:
        w = v1.get_variable("w", [2], initializer=v1.zeros_initializer(), use_resource=False)
        b = v1.get_variable("b", [], initializer=v1.zeros_initializer(), use_resource=True, trainable=False)
        v1.Variable(0, name="seen", collections=[v1.GraphKeys.LOCAL_VARIABLES], trainable=False)
        tf.add(v1.placeholder(tf.float32, [2], "x") * w, b, "y")
        session.run([w.assign([2, 3]), b.assign(1)])
        v1.train.Saver().save(session, "checkpoint/model.ckpt", 7, strip_default_attrs=True)


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    for folder in ("keras", "module", "version_1", "checkpoint"):
        shutil.rmtree(folder, ignore_errors=True)
    keras_model()
    module = Module()
    tf.saved_model.save(module, "module", {"serving_default": module.embed, "count": module.count})
    version_1()
    checkpoint()
    for unused in Path().glob("*/fingerprint.pb"):
        unused.unlink()
