#!/usr/bin/env python3
"""Times a training step of each workload in turns with TensorFlow, PyTorch and JAX. usage: training.py [WORKLOAD...]"""

import statistics
import sys

from peers import Contender, python_of, take_turns
from training_workloads import WORKLOADS

MODES = {"tensorflow": ["session", "xla"], "pytorch": ["eager", "compile"], "jax": ["jit", "loop"]}
ROUNDS, LEAST_MEAN, LEAST_RATIO = 7, 1.8, 1.1


def peer(name: str, mode: str, workload: str) -> Contender:
    return Contender(python_of(name), "-B", f"bench/training_{name}.py", workload, mode)


def compare(workload: str) -> float:
    """The median over rounds of the best peer's time over ours."""
    contenders = {f"{name}:{mode}": peer(name, mode, workload) for name, modes in MODES.items() for mode in modes}
    contenders["libengine"] = ours = Contender("bazel-bin/bench/layers", workload, "--turns")
    take_turns(list(contenders.values()), ROUNDS)
    expected = WORKLOADS[workload].loss_after_three_steps
    for label, contender in contenders.items():
        if contender.rounds and abs(contender.rounds[0]["loss"] / expected - 1) > 2e-4:
            contender.failure = f"other work: after three steps the loss is {contender.rounds[0]['loss']}"
        result = contender.failure or f"{statistics.median(contender.seconds()) * 1e6:12.3f} us"
        print(f"{workload:12} {label:19} {result}", flush=True)
    if ours.failure:
        sys.exit(ours.failure)
    # A compiled loop leaves out the call itself, which is all that linreg measures.
    left_out = {"libengine", "jax:loop"} if workload == "linreg" else {"libengine"}
    rivals = [one.seconds() for label, one in contenders.items() if label not in left_out and not one.failure]
    best = min(rivals, key=statistics.median)
    ratio: float = statistics.median(theirs / mine for theirs, mine in zip(best, ours.seconds(), strict=True))
    print(f"{workload:12} {'best peer / ours':19} {ratio:12.2f}", flush=True)
    return ratio


def main() -> bool:
    ratios = {workload: compare(workload) for workload in sys.argv[1:] or WORKLOADS}
    scored = [ratio for workload, ratio in ratios.items() if workload != "linreg" or len(ratios) == 1]
    mean = statistics.geometric_mean(scored)
    print(f"geometric mean {mean:.2f}, lowest {min(scored):.2f} (targets: {LEAST_MEAN} and {LEAST_RATIO})")
    return mean >= LEAST_MEAN and min(scored) >= LEAST_RATIO


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
