"""Run every benchmark, or the named ones: python -m benchmarks [PART...]"""

import argparse
import subprocess
import sys

PARTS = (
    "sizes",
    "interfaces",
    "explorers",
    "graph_interpolation",
    "rivals",
    "protonet",
    "vae",
    "low_shot",
    "hallucination",
    "own_data",
    "classifier",
    "labelling",
    "transductive",
    "memory",
    "gpu",
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Parts: {', '.join(PARTS)}")
    parser.add_argument("parts", nargs="*", metavar="PART")
    parts = parser.parse_args().parts or PARTS
    failed = []
    if unknown := set(parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    for part in parts:
        print(f"\n== {part}", flush=True)
        # Each has its own process, since some limit the threads before torch loads.
        if subprocess.call([sys.executable, "-m", f"benchmarks.{part}"]):
            failed.append(part)
    if failed:
        print(f"\nFailed, or missed a target: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
