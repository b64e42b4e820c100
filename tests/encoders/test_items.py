"""`embed_items`, `embed_names`, and the encoder that a saved classifier records."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image
from torch import nn
from torch.utils.data import TensorDataset

from fsl_helpers import FewShotClassifier, UserError, embed_items, embed_names, load_bank
from fsl_helpers.data.bank import save_bank
from tests.support.user_data import (
    make_pixel_encoder,
    save_shape,
    save_tiny_bert,
    save_tiny_timm,
    write_shape_support,
)

TEXTS = ["oil price up", "crude oil falls", "tin mine opens", "tin price down"]
LABELS = ["oil", "oil", "tin", "tin"]


@pytest.fixture(autouse=True)
def use_float32(monkeypatch):
    monkeypatch.setenv("FEWSHOT_PRECISION", "float32")


@pytest.fixture
def image_paths(tmp_path):
    paths = [tmp_path / f"images/{('bar', 'ring')[n // 2]}/{n}.png" for n in range(4)]
    for seed, path in enumerate(paths):
        save_shape(path, path.parent.name, seed, low=0, high=255)
    return paths


def reload_classifier(bank, directory):
    FewShotClassifier().fit(bank.features, bank.labels).save(directory / "model.safetensors")
    return FewShotClassifier.load(directory / "model.safetensors")


def test_every_image_source_gives_the_same_features(image_paths, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWSHOT_CHECKPOINTS", "off")
    encoder = make_pixel_encoder([])
    expected = embed_items(tmp_path / "images", encoder)
    assert expected.labels.tolist() == ["bar", "bar", "ring", "ring"]
    images = [Image.fromarray(np.asarray(Image.open(path))) for path in image_paths]
    pixels = np.stack(images)
    dataset = TensorDataset(torch.tensor(pixels)[:, None] / 255, torch.tensor([7, 7, 8, 8]))
    for source in (image_paths, list(map(str, image_paths)), images, pixels, dataset):
        bank = embed_items(source, encoder)
        assert_allclose(bank.features, expected.features, atol=1e-6)
        assert bank.labels.tolist() == ([7, 7, 8, 8] if source is dataset else [""] * 4)


def test_images_in_memory_keep_their_order_across_chunks():
    images = [Image.new("RGB", (4, 4), (red, 0, 0)) for red in range(70)]
    features = embed_items(images, make_pixel_encoder([])).features
    assert_allclose(features[:, 0] / features[:, 1], np.arange(70) + 1, rtol=1e-5)


def test_labels_of_directories_are_optional(image_paths, tmp_path):
    encoder = make_pixel_encoder([])
    assert set(embed_items(image_paths[0].parent, encoder).labels) == {""}
    assert set(embed_items(tmp_path / "images", encoder, labels=False).labels) == {""}


def test_partly_labelled_table(tmp_path):
    (tmp_path / "rows.csv").write_text("text,label\noil up,oil\ntin down,tin\ncrude oil,\n")
    bank = embed_items(tmp_path / "rows.csv", "tfidf")
    assert bank.labels.tolist() == ["oil", "tin", ""]
    with pytest.raises(UserError, match="1 of 3 rows have no label"):
        FewShotClassifier().fit(bank.features, bank.labels)


def test_unusable_item_is_an_error_unless_skipped():
    texts, labels = ["oil", " ", "tin"], ["a", "b", None]
    with pytest.raises(UserError, match=r"source\[1\]: the text is empty"):
        embed_items(texts, "tfidf")
    with pytest.warns(UserWarning, match=r"source\[1\]"):
        bank = embed_items(texts, "tfidf", labels=labels, skip_unusable=True)
    assert (bank.ids.tolist(), bank.labels.tolist()) == (["source[0]", "source[2]"], ["a", ""])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "empty"),
        ({"a": "b"}, {}, "not dict"),
        (TEXTS, {"labels": ["a"]}, "1 entries, and source 4"),
        (["oil", Image.new("L", (2, 2))], {}, "both texts and images"),
        ([torch.full((3, 4, 4), -1.0)], {}, "Normalize"),
        ([3], {}, r"source\[0\] must be"),
    ],
)
def test_invalid_source(source, options, message):
    with pytest.raises(UserError, match=message):
        embed_items(source, "tfidf", **options)


def test_module_gets_tensors_in_eval_mode():
    torch.manual_seed(0)
    module, inputs = nn.Sequential(nn.Linear(5, 3), nn.Dropout(0.9)), torch.randn(40, 5)
    bank = embed_items(TensorDataset(inputs), module)
    assert_allclose(bank.features, nn.functional.normalize(module[0](inputs)).detach(), atol=1e-6)
    assert module[1].training


def test_saved_model_refuses_a_retrained_module(image_paths, tmp_path):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Flatten(), nn.Linear(3 * 8 * 8, 16))
    bank = embed_items(tmp_path / "images", module, image_size=8)
    classifier = reload_classifier(bank, tmp_path)
    queries = embed_items(image_paths, module, image_size=8)
    assert classifier.predict(queries.features).tolist() == bank.labels.tolist()
    with pytest.raises(UserError, match="Pass that module"):
        embed_items(image_paths, classifier.encoder_)
    nn.init.ones_(module[1].bias)
    with pytest.raises(UserError, match="takes features from Sequential"):
        classifier.predict(embed_items(image_paths, module, image_size=8).features)


def test_saved_model_restores_tfidf_and_refuses_other_inputs(image_paths, tmp_path):
    save_bank(embed_items(TEXTS, "tfidf", labels=LABELS), tmp_path / "bank.npz")
    bank = load_bank(tmp_path / "bank.npz")
    classifier = reload_classifier(bank, tmp_path)
    features = embed_items(TEXTS[1:3], classifier.encoder_).features
    assert np.array_equal(features, bank.features[1:3])
    assert classifier.predict(features).tolist() == ["oil", "tin"]
    with pytest.raises(UserError, match="X comes from tfidf"):
        classifier.predict(embed_items(TEXTS[1:3], "tfidf").features)
    with pytest.raises(UserError, match="X does not record its encoder"):
        classifier.score_samples(np.asarray(features))
    with pytest.raises(UserError, match="takes texts, not images"):
        embed_items(image_paths, classifier.encoder_)


@pytest.mark.slow
def test_saved_model_restores_preprocessing_and_detects_new_weights(tmp_path):
    save_tiny_timm(tmp_path / "timm")
    support = write_shape_support(tmp_path / "support")
    with pytest.warns(UserWarning, match="high-depth"):
        bank = embed_items(support, tmp_path / "timm", image_size=32)
    classifier = reload_classifier(bank, tmp_path)
    save_shape(tmp_path / "bright.png", "bar", 0, high=3000)
    with pytest.warns(UserWarning, match="high-depth"):
        queries = embed_items([support / "bar/0.png", tmp_path / "bright.png"], classifier.encoder_)
    assert queries.encoder == bank.encoder
    assert_allclose(queries.features[0], bank.features[0], atol=1e-6)
    save_tiny_timm(tmp_path / "timm", seed=1)
    with pytest.raises(UserError, match="The encoder has changed"):
        embed_items(support, classifier.encoder_)


def test_texts_are_classified_by_names():
    bank = embed_items(TEXTS, "tfidf")
    names = embed_names({"energy": "crude oil", "metal": "tin"}, bank.encoder)
    predictions = FewShotClassifier().fit(names=names).predict(bank.features)
    assert predictions.tolist() == ["energy", "energy", "metal", "metal"]
    with pytest.raises(UserError, match="recognises nothing in the names '1987'"):
        embed_names(["oil", "1987"], bank.encoder)
    with pytest.raises(UserError, match="pixels cannot embed class names"):
        embed_names(["oil"], make_pixel_encoder([]))


@pytest.mark.slow
def test_siglip_matches_transformers(image_paths, tmp_path):
    from transformers import AutoTokenizer, SiglipConfig, SiglipImageProcessor, SiglipModel

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    sizes |= {"num_hidden_layers": 1}
    torch.manual_seed(0)
    vision_config = sizes | {"image_size": 48, "patch_size": 16}
    model = SiglipModel(SiglipConfig(text_config=sizes, vision_config=vision_config)).eval()
    tokenizer = AutoTokenizer.from_pretrained(save_tiny_bert(tmp_path / "bert"))
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "siglip")
    bank = embed_items(image_paths, tmp_path / "siglip")
    names = embed_names(["Oil", "tin"], bank.encoder)

    prompts = ["this is a photo of oil.", "this is a photo of tin."]
    tokens = tokenizer(prompts, padding="max_length", max_length=64, return_tensors="pt")
    images = [Image.open(path).convert("RGB") for path in image_paths]
    pixels = SiglipImageProcessor(do_resize=False)(images, return_tensors="pt")["pixel_values"]
    with torch.no_grad():
        expected = model(tokens["input_ids"], pixels)
    assert_allclose(bank.features, expected.image_embeds, atol=1e-5)
    assert_allclose(names.features, expected.text_embeds, atol=1e-5)
