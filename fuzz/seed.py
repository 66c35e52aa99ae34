#!/usr/bin/env python3
"""Fills corpus/TARGET with the repository's own files, and with a small kernel for each sample of PTX."""

import gzip
import json
import random
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

FUZZ = Path(__file__).resolve().parent
ROOT = FUZZ.parent
FILES = {
    "ptx": ["cli/demo/*.ptx", "docs/study/*.ptx", "components/tests/components/kernels/ptx/cuda5_scan.ptx"],
    "binary": ["cuda-frontend/src/binary/fixtures/*.fatbin"],
    "topology": ["topologies/*.ron", "docs/study/one_partition.ron"],
    "launch_file": ["tests/fixtures/checkpoint-1/sums.ron", "fuzz/seeds/launch_file/*"],
    "checkpoint": ["fuzz/seeds/checkpoint/*"],
}


def vector(shorthand: re.Match[str]) -> str:
    """`r*2` is `r0, r1`."""
    return ", ".join(f"{shorthand[1]}{index}" for index in range(int(shorthand[2])))


def kernels() -> Iterator[str]:
    samples = ROOT / "ptx-frontend/tests/ptx"
    frame = ".version 9.0\n.target sm_90a\n" + (samples / "sample_kernel.ptx").read_text()
    for line in (samples / "samples.txt").read_text().splitlines():
        if line and not line.startswith(("//", "#", "=", "old ")):
            form = re.sub(r"<([^>]*)>", lambda choices: random.choice(choices[1].split("|")), line)
            yield frame.replace("SAMPLE", re.sub(r"(\w)\*(\d+)", vector, form))
    for path in sorted(ROOT.glob("tests/isa/vectors/*")):
        for recorded in gzip.decompress(path.read_bytes()).splitlines()[::40]:
            form = json.loads(recorded)
            registers = "".join(
                f".reg .{column['type']} %{side[0]}{index};\n"
                for side in ("inputs", "outputs")
                for index, column in enumerate(form[side])
            )
            yield frame.replace("SAMPLE", registers + form["ptx"])


def main() -> None:
    random.seed(0)
    for target, patterns in FILES.items():
        corpus = FUZZ / "corpus" / target
        corpus.mkdir(parents=True, exist_ok=True)
        for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
            shutil.copy(path, corpus)
    for index, kernel in enumerate(kernels()):
        (FUZZ / f"corpus/ptx/sample-{index}.ptx").write_text(kernel)
    if shutil.which("nvcc"):
        source = ROOT / "cuda-frontend/src/binary/fixtures/scale.cu"
        for form in ("cubin", "fatbin", "dc"):
            flags = [f"-{form}", "-arch=sm_90", "-lineinfo", "--no-compress"]
            subprocess.run(["nvcc", *flags, source, "-o", FUZZ / f"corpus/binary/scale.{form}"], check=True)


if __name__ == "__main__":
    main()
