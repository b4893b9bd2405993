"""Writes the sample files in this folder with NumPy and TensorFlow, whose formats the engine must read."""

import os
import zipfile

import numpy as np
import tensorflow as tf

os.chdir(os.path.dirname(os.path.abspath(__file__)))

arrays = {
    "x": np.arange(24, dtype=np.float32).reshape(4, 2, 3),
    "fortran": np.asfortranarray(np.arange(24, dtype=">i2").reshape(4, 2, 3)),
    "words": np.array(["a", "bc", "", "é"]),
    "short": np.array([True, False]),
    "scalar": np.float64(2.5),
}
np.savez("stored.npz", **arrays)
np.savez_compressed("deflated.npz", **arrays)
zipfile.ZIP64_LIMIT = 10  # Forces the records that an archive of over 4 GiB has.
np.savez_compressed("zip64.npz", **arrays)

for name, compression in [("examples.tfrecord", ""), ("examples.tfrecord.gz", "GZIP")]:
    with tf.io.TFRecordWriter(name, compression) as writer:
        for i in range(3):
            example = tf.train.Example()
            features = example.features.feature
            features["label"].int64_list.value.append(-i)
            features["box"].float_list.value.extend([i, 0.5, 1.5, 2.5])
            features["tags"].bytes_list.value.extend([b"t%d" % j for j in range(i)])
            if i == 1:
                features["weight"].float_list.value.append(3)
            writer.write(example.SerializeToString())

decoded = {
    name: tf.io.decode_jpeg(tf.io.read_file(name + ".jpg")) for name in ["baseline", "progressive", "grey", "cmyk"]
}
contents = tf.io.read_file("baseline.jpg")
decoded["as_grey"] = tf.io.decode_jpeg(contents, channels=1)
decoded["halved"] = tf.io.decode_jpeg(contents, ratio=2)
decoded["accurate"] = tf.io.decode_jpeg(contents, dct_method="INTEGER_ACCURATE", fancy_upscaling=False)
np.savez_compressed("decoded_jpegs.npz", **decoded)
