#!/usr/bin/env python3
"""Runs the microbenchmarks on a real GPU and writes their figures as CSV. Needs nvcc and ncu on PATH.

Each figure is the median of five runs. Nothing else should be using the GPU.
"""

import argparse
import csv
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

RUNS = 5
NVCC = ["nvcc", "-O3", "-std=c++17", "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]", "-cudart", "shared"]
CYCLES = "gpc__cycles_elapsed.max"
NCU = ["ncu", "--clock-control", "none", "--metrics", CYCLES, "--csv", "--page", "raw", "--print-units", "base"]
FROM_PROFILER = "-"


def run(*command: str | Path) -> list[str]:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=120).stdout.splitlines()


def figures(program: Path) -> list[tuple[str, float, str]]:
    """One run's (name, value, unit) lines."""
    lines = [line.split() for line in run(program)]
    values = [value for _, value, _ in lines]
    if FROM_PROFILER in values:
        _units, *launches = csv.DictReader(line for line in run(*NCU, program) if line.startswith('"'))
        values = [launch[CYCLES].replace(",", "") for launch in launches]
    return [(name, float(value), unit) for (name, _, unit), value in zip(lines, values, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the CSV file to write")
    output = parser.parse_args().output
    sources = sorted(Path(__file__).parent.glob("*.cu"))
    with tempfile.TemporaryDirectory() as directory, output.open("w", newline="") as file:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda source: run(*NVCC, source, "-o", Path(directory, source.stem)), sources))
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["program", "figure", "value", "unit", "spread_pct"])
        for source in sources:
            for samples in zip(*(figures(Path(directory, source.stem)) for _ in range(RUNS)), strict=True):
                name, _, unit = samples[0]
                values = [value for _, value, _ in samples]
                spread = 100 * (max(values) - min(values)) / median(values)
                table.writerow([source.stem, name, f"{median(values):.5g}", unit, f"{spread:.1f}"])


if __name__ == "__main__":
    main()
