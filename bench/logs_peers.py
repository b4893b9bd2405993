"""Prints a peer's seconds per event for bench/logs.py. Usage: logs_peers.py PEER FOLDER COUNT"""

import sys
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

TAG = "train/loss_0"


def time_writes(log: Callable[[float, int], Any], flush: Callable[[], Any], count: int) -> float:
    log(1.0, 0)
    start = time.perf_counter()
    for step in range(count):
        log(1 / (step + 1), step)
    flush()
    return (time.perf_counter() - start) / count


def tensorflow_1(folder: str, count: int) -> float:
    import tensorflow.compat.v1 as tf

    tf.disable_eager_execution()
    writer = tf.summary.FileWriter(folder, max_queue=10_000)

    def log(value: float, step: int) -> None:
        writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag=TAG, simple_value=value)]), step)

    return time_writes(log, writer.flush, count)


def tensorflow_2(folder: str, count: int) -> float:
    import tensorflow as tf

    writer = tf.summary.create_file_writer(folder, max_queue=10_000)
    with writer.as_default():
        return time_writes(lambda value, step: tf.summary.scalar(TAG, value, step), writer.flush, count)


def pytorch(folder: str, count: int) -> float:
    # PyTorch's writer needs TensorBoard, which only the environment beside it has. `notf` keeps TensorFlow out.
    sys.path.append(sysconfig.get_path("purelib", vars={"base": str(Path(sys.prefix).with_name("tensorflow"))}))
    sys.modules["tensorboard.compat.notf"] = ModuleType("notf")
    from torch.utils.tensorboard import SummaryWriter

    writer = SummaryWriter(folder, max_queue=10_000)
    return time_writes(lambda value, step: writer.add_scalar(TAG, value, step), writer.flush, count)


def loader(folder: str, count: int) -> float:
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    events = EventAccumulator(folder, tensor_size_guidance={"scalars": 0})
    start = time.perf_counter()
    events.Reload()
    seconds = time.perf_counter() - start
    if len(events.Tensors(TAG)) != count:
        sys.exit("the loader did not read every event")
    return seconds / count


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in (tensorflow_1, tensorflow_2, pytorch, loader)}
    print(peers[sys.argv[1]](sys.argv[2], int(sys.argv[3])))
