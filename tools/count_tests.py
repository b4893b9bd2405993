"""Prints how many test cases passed and failed. Usage: count_tests.py BAZEL_EVENTS.json PYTEST_REPORT.xml"""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def count_program(log: str, succeeded: bool) -> Counter[str]:
    """Counts the cases in Catch2's summary. A program that prints none is one case."""
    counts: Counter[str] = Counter()
    if match := re.search(r"^All tests passed \(.* in (\d+) test cases?\)", log, re.MULTILINE):
        counts["passed"] = int(match[1])
    elif match := re.search(r"^test cases:.*", log, re.MULTILINE):
        for number, outcome in re.findall(r"(\d+) (passed|failed)(?! as expected)", match[0]):
            counts[outcome] = int(number)
    elif succeeded:
        counts["passed"] = 1
    # A crash, a timeout or a leak found at exit fails the program and no case in particular.
    if not succeeded and not counts["failed"]:
        counts["failed"] = 1
    return counts


def failed_to_build(event: dict[str, Any]) -> bool:
    if "completed" in event:
        return not event["completed"].get("success")
    return event.get("aborted", {}).get("reason") in ("LOADING_FAILURE", "ANALYSIS_FAILURE")


def count_bazel(events: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for event in map(json.loads, events.read_text().splitlines()):
        if result := event.get("testResult"):
            logs = [file["uri"] for file in result.get("testActionOutput", []) if file["name"] == "test.log"]
            text = "".join(Path(unquote(urlparse(uri).path)).read_text(errors="replace") for uri in logs)
            counts += count_program(text, result["status"] == "PASSED")
        elif failed_to_build(event):
            counts["failed"] += 1
    return counts


def count_pytest(report: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        marks = {child.tag for child in case}
        counts["failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"] += 1
    return counts


def main() -> None:
    total: Counter[str] = Counter()
    for count, report in zip((count_bazel, count_pytest), map(Path, sys.argv[1:]), strict=True):
        total += count(report) if report.exists() else Counter(failed=1)
    print(f"tests: {total['passed']} passed, {total['failed']} failed")


if __name__ == "__main__":
    main()
