#!/usr/bin/env python3
"""Times an eager training step of the mlp_small workload beside PyTorch's."""

import sys

from step_times import beats_peer, best_repetition

LOSS_AFTER_THREE_STEPS = 1.432928


def main() -> bool:
    best = best_repetition("bazel-bin/bench/eager_step")
    if abs(best["loss"] - LOSS_AFTER_THREE_STEPS) > 1e-4:
        sys.exit(f"this is not the workload: after three steps the loss is {best['loss']}")
    print(f"eager training step, {best['label']}: {best['real_time']:.1f} us")
    return beats_peer(best["real_time"], "mlp_small", "pytorch:eager", least_ratio=1)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
