#!/usr/bin/env python3
"""Times the cnn workload with a batch size that changes every step, beside a steady one."""

import re
import subprocess
import sys

MOST_RATIO = 1.5

if __name__ == "__main__":
    report = subprocess.check_output(["bazel-bin/bench/changing_batch"], text=True)
    print(f"{report}(target: at most {MOST_RATIO} of steady)")
    sys.exit(0 if max(map(float, re.findall(r"([\d.]+) of steady", report))) <= MOST_RATIO else 1)
