"""Each command, from start-up to its printed result: python -m benchmarks.commands FEATURES"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import typer

from benchmarks.markdown import head, row

COMMANDS = [
    "--help",
    "info",
    "evaluate DATA --episodes 10",
    "evaluate DATA",
    "evaluate DATA --episodes 100000",
    "evaluate DATA --episodes 1000000",
    "evaluate DATA --way 20 --shot 50 --episodes 100",
    "evaluate DATA --sampler dc --out queries.csv",
    "evaluate DATA --method psdc --episodes 10",
    "compare DATA --method prototypes,fslda,clda --shot 1,5 --out table.tex",
    "tune DATA --method fslda --shot 5",
    "generate DATA --out rows.npz",
    "predict DATA/val.npz DATA/novel.npz --out classes.csv",
]


def main(features: Path) -> None:
    head("`fastfsl …`", "seconds", "CPU seconds", "peak MB")
    for command in COMMANDS:
        words = [word.replace("DATA", str(features.resolve())) for word in command.split()]
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            child = subprocess.Popen(
                [sys.executable, "-m", "fastfsl", *words], cwd=folder, stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(child.pid, 0)
            times = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
        if status:
            raise SystemExit(f"fastfsl {command} failed")
        row(f"`{command}`", *times, usage.ru_maxrss / 1024)


if __name__ == "__main__":
    typer.run(main)
