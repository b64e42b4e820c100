"""Every method and trainer on an accelerator: a real one if present, and else a fake one."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.testing import assert_close

from fsl_helpers import METHODS, FewShotClassifier, UserError, evaluate
from fsl_helpers.course.notebooks import get_tags, list_lessons, read_notebook
from fsl_helpers.data.dataset import Dataset
from fsl_helpers.data.episodes import EpisodeConfig
from fsl_helpers.data.labelled_features import LabelledFeatures
from fsl_helpers.methods.analogies import mine_analogies, sgm_loss
from fsl_helpers.methods.consistency import consistency_loss
from fsl_helpers.methods.generative import gan_loss, vae_loss
from fsl_helpers.methods.metrics import all_metrics
from fsl_helpers.nets import training
from fsl_helpers.nets.analogy_net import AnalogyConfig, train_analogy_generator
from fsl_helpers.nets.backbone_training import train_backbone
from fsl_helpers.nets.conv4 import Conv4
from fsl_helpers.nets.episodic import Plan, train_meta_learner, train_protonet
from fsl_helpers.nets.generator_training import GeneratorConfig, LearnedGenerator
from fsl_helpers.nets.inception import train_inception
from fsl_helpers.nets.meta_learners import SIB
from fsl_helpers.nets.recipes import recipe_for
from fsl_helpers.nets.supervised import train_last_layer
from fsl_helpers.nets.vae_training import VAE_PRESETS, train_m1, train_m2
from fsl_helpers.utils import devices
from tests.support import fake_device
from tests.support.fake_device import NAME

REAL_DEVICES = [kind for kind in ("cuda", "mps") if getattr(torch, kind).is_available()]
FAKE_DEVICES = [NAME] if fake_device.IS_SUPPORTED and not REAL_DEVICES else []
if FAKE_DEVICES:
    fake_device.install()
on_accelerators = pytest.mark.parametrize("device", REAL_DEVICES + FAKE_DEVICES)
needs_fake_device = pytest.mark.skipif(not FAKE_DEVICES, reason="there is no fake device")
for_each_method = pytest.mark.parametrize("name", METHODS)


@pytest.fixture(autouse=True)
def accelerator(monkeypatch):
    monkeypatch.setattr(devices, "ACCELERATORS", devices.ACCELERATORS + FAKE_DEVICES)
    monkeypatch.setenv("FEWSHOT_CHECKPOINTS", "off")


def count_transfers(job):
    """Run `job`, and count its synchronizations and the elements that it uploads."""
    fake_device.synchronizations.clear()
    fake_device.uploads.clear()
    job()
    return fake_device.synchronizations.total(), sum(
        size * n for size, n in fake_device.uploads.items()
    )


@needs_fake_device
def test_the_fake_device_is_strict():
    on_device = torch.ones(3, device=NAME)
    with pytest.raises(RuntimeError, match="same device"):
        on_device + torch.ones(3)
    with pytest.raises((TypeError, RuntimeError)):
        on_device.numpy()
    assert count_transfers(
        lambda: (on_device.sum().item(), on_device[on_device > 0], on_device.cpu())
    ) == (3, 0)
    assert count_transfers(lambda: torch.ones(7).to(NAME)) == (1, 7)
    assert count_transfers(lambda: devices.to_device(torch.ones(7), on_device.device)) == (0, 7)


@pytest.mark.slow
def test_an_absent_device_is_a_clear_error(fewshot, tmp_path):
    with pytest.raises(UserError, match=r"'cuda:99' is not present. Choose from: auto, .*cpu"):
        devices.select_device("cuda:99")
    process = fewshot("run", "00", "-p", "device", "cuda:99", "--out", tmp_path)
    assert process.returncode == 1
    assert "is not present" in process.stderr


def test_the_precision_can_be_set(monkeypatch):
    for setting, expected in (("float32", False), ("BFloat16", True)):
        monkeypatch.setenv("FEWSHOT_PRECISION", setting)
        assert devices.uses_bfloat16(torch.device("cpu")) == expected
    monkeypatch.setenv("FEWSHOT_PRECISION", "half")
    with pytest.raises(UserError, match="FEWSHOT_PRECISION"):
        devices.uses_bfloat16(torch.device("cpu"))


@on_accelerators
@for_each_method
def test_method_matches_cpu(name, device, blobs):
    on_cpu, on_device = (evaluate(*blobs, name, episodes=6, device=d) for d in ("cpu", device))
    assert (on_cpu - on_device).mean == pytest.approx(0, abs=1)


@on_accelerators
def test_classifier_matches_cpu(device, blobs):
    features, labels = blobs
    on_cpu, on_device = (
        FewShotClassifier(device=d).fit(features[:60], labels[:60]).predict_details(features)
        for d in ("cpu", device)
    )
    assert_close(on_device.probabilities, on_cpu.probabilities, rtol=0, atol=1e-3)
    assert_close(on_device.similarity, on_cpu.similarity, rtol=0, atol=1e-4)


@on_accelerators
@pytest.mark.parametrize("name", all_metrics())
def test_metric_matches_cpu(name, device):
    head = all_metrics()[name]
    head = head(64) if isinstance(head, type) else head
    task = torch.rand(2, 4, 64), torch.tensor([[0, 1, 0, 1]] * 2), torch.rand(2, 3, 64)
    expected = head(*task).detach()
    head = head.to(device) if isinstance(head, torch.nn.Module) else head
    assert_close(head(*(t.to(device) for t in task)).cpu(), expected, rtol=1e-3, atol=1e-3)


@needs_fake_device
@for_each_method
def test_evaluate_uploads_features_once(name, blobs):
    job = partial(evaluate, *blobs, name, episodes=4, device=NAME)
    (in_one, sent), (in_four, sent_in_four) = (
        count_transfers(partial(job, chunk=n)) for n in (4, 1)
    )
    assert sent == sent_in_four == blobs[0].size + 4 * (5 + 5 + 75)
    # A method learns the number of classes from the labels. Its own steps never synchronize.
    assert (in_four - in_one) / 3 <= 3


def test_chunks_shrink_to_fit_the_memory(blobs):
    def limited_memory_method(support, support_labels, query, max_episodes):
        if len(support) > max_episodes:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return METHODS["protonet"](support, support_labels, query)

    fitted = evaluate(*blobs, limited_memory_method, episodes=50, max_episodes=3)
    assert (fitted.accuracies == evaluate(*blobs, "protonet", episodes=50).accuracies).all()
    with pytest.raises(UserError, match="One episode does not fit"):
        evaluate(*blobs, limited_memory_method, episodes=50, max_episodes=0)


RNG = torch.Generator().manual_seed(0)
LABELS = torch.arange(1024) % 4
IMAGES = torch.randint(256, (1024, 16, 16, 3), generator=RNG, dtype=torch.uint8)
PIXELS, FEATURES = (
    torch.rand(1024, 784, generator=RNG),
    LabelledFeatures(torch.rand(1024, 8, generator=RNG), LABELS),
)
CENTROIDS = torch.rand(4, 3, 8, generator=RNG)
PARTIAL_LABELS = LABELS.where(torch.arange(1024) < 16, -1)


def train_small_backbone(device):
    names, ids, split = np.array(list("abcd")), np.arange(1024).astype(str), np.full(1024, "train")
    data = Dataset("mini-imagenet", IMAGES.numpy(), LABELS.numpy(), split, ids, names, names, "")
    small = {"train_image_size": 16, "batch_size": 8, "mixup_epochs": 1, "widths": (4, 4, 4, 4)}
    return train_backbone(data, replace(recipe_for("mini-imagenet"), **small), device)


def train_small_protonet(metric, device):
    parts = partial(Conv4, 3, 16, 4), IMAGES.numpy(), LABELS.numpy()
    plan = Plan(3, 2, 2, 50, flip=True, learn_scale=True)
    return train_protonet(*parts, plan, all_metrics()[metric], device=device)


def train_small_sib(device):
    examples = FEATURES.features.numpy(), LABELS.numpy(), EpisodeConfig(3, 1, 2)
    build = partial(SIB, np.zeros(8, np.float32), 3)
    return train_meta_learner(
        build, *examples, steps=50, batch_size=2, learning_rate=0.01, name="sib", device=device
    )


# Each trainer, with one step's synchronizations. An episode's head reads its class count.
TRAINERS = {
    "backbone": (train_small_backbone, 0),
    "protonet": (partial(train_small_protonet, "squared_euclidean"), 1),
    "mahalanobis": (partial(train_small_protonet, "mahalanobis"), 3),
    "sib": (train_small_sib, 1),
    "m1": (
        partial(
            train_m1,
            PIXELS,
            replace(VAE_PRESETS["M1"], hidden_dim=8, n_hidden_layers=1, batch_size=8),
        ),
        0,
    ),
    "m2": (partial(train_m2, PIXELS, PARTIAL_LABELS, replace(VAE_PRESETS["M2"], batch_size=8)), 0),
    "consistency": (
        partial(
            train_m2,
            (FEATURES.features, FEATURES.features),
            PARTIAL_LABELS,
            replace(VAE_PRESETS["consistency"], batch_size=8),
            consistency_loss,
            images=PIXELS.view(-1, 1, 28, 28),
        ),
        0,
    ),
    "inception": (partial(train_inception, IMAGES, LABELS, 1), 0),
    "generator": (partial(LearnedGenerator, FEATURES, vae_loss, GeneratorConfig()), 0),
    "gan": (partial(LearnedGenerator, FEATURES, gan_loss, GeneratorConfig(adversarial=True)), 0),
    "analogies": (
        partial(
            train_analogy_generator,
            FEATURES,
            CENTROIDS,
            mine_analogies(CENTROIDS)[0],
            AnalogyConfig(3, 8),
        ),
        0,
    ),
    "last layer": (partial(train_last_layer, FEATURES, partial(sgm_loss, weight=0.1), 50, 0), 0),
}


def limit_training(monkeypatch, steps):
    def shorten(schedule):
        step_count = min(steps, schedule.steps_per_epoch)
        vars(schedule).update(epochs=1, steps_per_epoch=step_count, total_steps=None)

    monkeypatch.setattr(training.Schedule, "__post_init__", shorten)


@on_accelerators
@pytest.mark.parametrize("name", TRAINERS)
def test_training_step_neither_synchronizes_nor_uploads(name, device, monkeypatch):
    trainer, max_synchronizations = TRAINERS[name]
    if device != NAME:  # A real device has no counters, so check where the weights were trained.
        limit_training(monkeypatch, 3)
        trained_on = set()
        hook = register_optimizer_step_post_hook(
            lambda optimizer, *_: trained_on.add(optimizer.param_groups[0]["params"][0].device.type)
        )
        with hook:
            trainer(device=device)
        assert device in trained_on
        return
    costs = []
    for steps in (1, 3):
        limit_training(monkeypatch, steps)
        costs.append(count_transfers(partial(trainer, device=device)))
    step_synchronizations, step_uploads = np.subtract(costs[1], costs[0]) / 2
    assert costs[0][1] > 0
    assert step_synchronizations <= max_synchronizations
    assert step_uploads <= 1024  # random draws


@pytest.mark.extended
@needs_fake_device
@pytest.mark.parametrize("path", list_lessons(), ids=lambda path: path.stem)
def test_a_lesson_runs_on_the_fake_device(path, monkeypatch):
    """On a real device, which `auto` selects, test_lessons.py runs the lessons in full."""
    limit_training(monkeypatch, 25)
    monkeypatch.setattr("plotly.io.renderers.default", "json")
    small = {"episodes": 20, "shots": [1], "sizes": [1], "labels": [100], "draws": 2}
    small |= {"k": 10, "kappa": 3, "alpha": 0.5, "train_episodes": 25, "device": NAME}
    names = {"__name__": "__main__"}
    fake_device.uploads.clear()
    for cell in read_notebook(path).cells:
        if cell.cell_type == "code" and "install" not in get_tags(cell):
            exec(cell.source, names)
        if "parameters" in get_tags(cell):
            names |= {name: value for name, value in small.items() if name in names}
    assert fake_device.uploads
