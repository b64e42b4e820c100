"""The candidate settings that `compare_methods` tries for the methods of METHODS."""

from collections.abc import Mapping, Sequence
from typing import Any

Grid = Mapping[str, Sequence[Any]]

# Each grid has six combinations.
SEARCH_GRIDS: dict[str, Grid] = {
    "baseline_pp": {"scale": [1, 2, 3, 5, 10, 20]},
    "matching": {"scale": [3, 5, 8, 15, 30, 100]},
    "logistic": {"penalty": [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03]},
    "kernel_discriminant": {"gamma": [0.1, 0.25, 1], "shrinkage": [0.3, 1]},
    "graph_interpolation": {"k": [5, 10, 15], "kappa": [1, 3]},
    "bd_cspn": {"temperature": [1, 3, 5, 10, 15, 25]},
    "laplacianshot": {"weight": [0.3, 0.7, 1.0], "rectify": [True, False]},
    "soft_kmeans": {"temperature": [3, 5, 7, 10, 14, 20]},
    "pt_map": {"power": [0.5, 1.0], "temperature": [5, 10, 15]},
    "tim": {"fit": [0.1, 1.0], "sure": [0.1, 0.5, 1.0]},
    "alpha_tim": {"alpha": [2, 4], "temperature": [4, 8, 15]},
    "alpha_am": {"alpha": [1, 2, 5], "centre": [False, True]},
    "bavardage": {"temperature": [28, 36, 48], "shrinkage": [1, 3]},
    "adaptive_graph": {"temperature": [14, 20, 28], "weight": [1, 2]},
}
