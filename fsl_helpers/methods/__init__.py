"""The mathematics: one short file per method, tensors in and out.

Every method takes a batch of episodes and returns logits, where larger is better:

    support (episodes, n_support, dim), support_labels (episodes, n_support),
    query (episodes, n_query, dim)  ->  (episodes, n_query, n_way)

Labels are 0..n_way-1, in any order and in any counts.
"""

from collections.abc import Callable

from torch import Tensor

from fsl_helpers.methods import linear_probe
from fsl_helpers.methods.adaptive_graph import adaptive_graph
from fsl_helpers.methods.alpha_am import alpha_am
from fsl_helpers.methods.analogies import Analogy, Layer, mine_analogies, sample_centroid_pairs
from fsl_helpers.methods.augmentation import add_gaussian_noise
from fsl_helpers.methods.baseline_pp import baseline_pp
from fsl_helpers.methods.bavardage import bavardage
from fsl_helpers.methods.bd_cspn import bd_cspn
from fsl_helpers.methods.bregman import bregman
from fsl_helpers.methods.consistency import apply_random_affine
from fsl_helpers.methods.distances import Distance, p_norm
from fsl_helpers.methods.generative import gan_loss
from fsl_helpers.methods.graph_interpolation import center_and_normalize, graph_interpolation
from fsl_helpers.methods.kernel_discriminant import kernel_discriminant
from fsl_helpers.methods.laplacianshot import laplacianshot
from fsl_helpers.methods.logistic import logistic_regression
from fsl_helpers.methods.mahalanobis import mahalanobis
from fsl_helpers.methods.matching import matching
from fsl_helpers.methods.metrics import all_metrics, head_for
from fsl_helpers.methods.ops import (
    cluster_each_class,
    kth_largest,
    l2_normalize,
    normalize_degrees,
    normalize_rows,
    pad_one_hot_labels,
)
from fsl_helpers.methods.protonet import compute_prototypes, protonet
from fsl_helpers.methods.pt_map import pt_map
from fsl_helpers.methods.relatedness import sample_per_row, word_similarity, wu_palmer
from fsl_helpers.methods.simpleshot import simpleshot
from fsl_helpers.methods.soft_kmeans import soft_kmeans
from fsl_helpers.methods.streaming import Stream
from fsl_helpers.methods.tim import alpha_tim, tim
from fsl_helpers.methods.unbiased_protonet import unbiased_protonet
from fsl_helpers.methods.vae import (
    binarize,
    find_active_units,
    gaussian_kl,
    gaussian_nll,
    negative_elbo,
    reparameterize,
)
from fsl_helpers.methods.whitening import compute_within_class_covariance, whiten
from fsl_helpers.methods.words import TOKEN_FEATURES

Method = Callable[..., Tensor]

METHODS: dict[str, Method] = {
    "protonet": protonet,
    "unbiased_protonet": unbiased_protonet,
    "simpleshot": simpleshot,
    "baseline_pp": baseline_pp,
    "matching": matching,
    "logistic": linear_probe.logistic,
    "kernel_discriminant": kernel_discriminant,
    "graph_interpolation": graph_interpolation,
    "bd_cspn": bd_cspn,
    "laplacianshot": laplacianshot,
    "soft_kmeans": soft_kmeans,
    "pt_map": pt_map,
    "tim": tim,
    "alpha_tim": alpha_tim,
    "alpha_am": alpha_am,
    "bavardage": bavardage,
    "adaptive_graph": adaptive_graph,
}

# These label each query alone. The rest are transductive: they look at all the queries together.
INDUCTIVE = (
    "protonet",
    "unbiased_protonet",
    "simpleshot",
    "baseline_pp",
    "matching",
    "logistic",
    "kernel_discriminant",
)
# With their default settings, these count on about equally many queries of each class.
ASSUME_BALANCE = ("graph_interpolation", "bd_cspn", "laplacianshot", "soft_kmeans", "pt_map", "tim")

__all__ = [
    "ASSUME_BALANCE",
    "INDUCTIVE",
    "METHODS",
    "TOKEN_FEATURES",
    "Analogy",
    "Distance",
    "Layer",
    "Method",
    "Stream",
    "adaptive_graph",
    "add_gaussian_noise",
    "all_metrics",
    "alpha_am",
    "alpha_tim",
    "apply_random_affine",
    "baseline_pp",
    "bavardage",
    "bd_cspn",
    "binarize",
    "bregman",
    "center_and_normalize",
    "cluster_each_class",
    "compute_prototypes",
    "compute_within_class_covariance",
    "find_active_units",
    "gan_loss",
    "gaussian_kl",
    "gaussian_nll",
    "graph_interpolation",
    "head_for",
    "kernel_discriminant",
    "kth_largest",
    "l2_normalize",
    "laplacianshot",
    "logistic_regression",
    "mahalanobis",
    "matching",
    "mine_analogies",
    "negative_elbo",
    "normalize_degrees",
    "normalize_rows",
    "p_norm",
    "pad_one_hot_labels",
    "protonet",
    "pt_map",
    "reparameterize",
    "sample_centroid_pairs",
    "sample_per_row",
    "simpleshot",
    "soft_kmeans",
    "tim",
    "unbiased_protonet",
    "whiten",
    "word_similarity",
    "wu_palmer",
]
