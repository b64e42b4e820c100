"""Compare adaptive_graph with its rivals on Dirichlet(2) queries, with equal tuning and data.

python -m benchmarks.transductive [BANK...] [--out results/transductive-comparison.csv]
"""

import argparse
import json
import sys
from pathlib import Path

from fsl_helpers import compare_methods, load_bank
from fsl_helpers.data.bank import Bank
from fsl_helpers.data.dataset import select_first_rows
from fsl_helpers.data.store import load_dataset
from fsl_helpers.encoders.dataset_banks import embed_dataset
from fsl_helpers.methods import INDUCTIVE, METHODS
from fsl_helpers.utils.tables import write_csv

CROSS_DOMAIN_DATASETS = ("cifar-fs", "cub")
ROWS_PER_CLASS = {"train": 30, "val": 80, "test": 100}


def load_benchmark_bank(source: str) -> Bank:
    """Embed one of CROSS_DOMAIN_DATASETS with the bundled backbone, or else load a bank."""
    if source not in CROSS_DOMAIN_DATASETS:
        return load_bank(source)
    dataset = load_dataset(source)
    rows = select_first_rows(dataset.labels, dataset.split, ROWS_PER_CLASS)
    return embed_dataset(dataset, "bundled", rows=rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("banks", nargs="*", default=["mini-imagenet", *CROSS_DOMAIN_DATASETS])
    parser.add_argument("--episodes", type=int, default=2000)
    parser.add_argument("--tuning-episodes", type=int, default=400)
    parser.add_argument("--alpha-am-episodes", type=int, default=2000, help="It is the slowest.")
    parser.add_argument("--exclude", action="append", default=[], metavar="METHOD")
    parser.add_argument("--out", type=Path, help="A CSV file for the results.")
    arguments = parser.parse_args()

    names = ["simpleshot", *(name for name in METHODS if name not in INDUCTIVE)]
    names = [name for name in names if name not in arguments.exclude]
    max_episodes = {"alpha_am": arguments.alpha_am_episodes} if "alpha_am" in names else {}
    rows, is_below_rival = [], False
    for source in arguments.banks:
        bank = load_benchmark_bank(source)
        for shot in (1, 5):
            comparison = compare_methods(
                bank,
                names,
                shot=shot,
                imbalance=2,
                episodes=arguments.episodes,
                tuning_episodes=arguments.tuning_episodes,
                max_episodes=max_episodes,
            )
            frame = comparison.to_frame("adaptive_graph").reset_index()
            frame["settings"] = frame["settings"].map(json.dumps)
            frame = frame.round(2).assign(tuning_episodes=arguments.tuning_episodes)
            print(f"\n{bank.dataset}, {shot}-shot\n{frame.to_string(index=False)}", flush=True)
            is_below_rival |= bool((frame["difference"] > frame["difference_ci95"]).any())
            rows += [(bank.dataset, shot, *row) for row in frame.itertuples(index=False)]
            if arguments.out:
                write_csv(arguments.out, ["dataset", "shot", *frame], rows)
    return int(is_below_rival)


if __name__ == "__main__":
    sys.exit(main())
