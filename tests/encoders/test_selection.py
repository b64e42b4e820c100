"""The choice of encoder, and its cache key."""

import pytest

from fsl_helpers.data.user import image_files
from fsl_helpers.encoders import hub, selection
from fsl_helpers.encoders.selection import choose_encoder, choose_image_encoder
from fsl_helpers.nets import resnet
from tests.support.user_data import (
    make_text_collection,
    save_tiny_bert,
    save_tiny_pipeline,
    save_tiny_timm,
    write_shape_support,
)

ENGLISH = ["where is my card", "COCOA PRICES RISE", "ok", "refund pls", "a café in Zürich", "1987"]

OTHER_LANGUAGES = {
    "russian": ["Где моя карта?", "Верните деньги"],
    "japanese": ["カードはどこですか", "返金してください"],
    "chinese with english": ["very good 好吃", "too slow 太慢"],
    "hindi": ["मेरा कार्ड कहाँ है"],
    "german": ["Wo ist meine Karte geblieben?", "Ich möchte mein Geld zurück"],
    "spanish": ["Quiero que me devuelvan el dinero", "No encuentro mi tarjeta"],
    "indonesian": ["Saya ingin uang saya kembali", "Di mana kartu saya"],
}


@pytest.fixture(autouse=True)
def use_float32(monkeypatch):
    monkeypatch.setenv("FEWSHOT_PRECISION", "float32")


@pytest.fixture
def stub_default_models(bert_directory, monkeypatch):
    monkeypatch.setattr(selection, "get_model_directory", lambda name, revision: bert_directory)


@pytest.fixture
def bert_directory(tmp_path):
    return save_tiny_bert(tmp_path / "bert")


@pytest.fixture
def pipeline_directory(bert_directory, tmp_path):
    return save_tiny_pipeline(bert_directory, tmp_path / "pipeline")


@pytest.fixture
def timm_model(tmp_path):
    return save_tiny_timm(tmp_path / "timm")


@pytest.fixture
def support(tmp_path):
    return write_shape_support(tmp_path / "support")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["1_Pooling/config.json", "2_Dense/model.safetensors", "sentence_bert_config.json"]
)
def test_key_covers_every_model_file(pipeline_directory, name):
    def compute_key():
        return choose_encoder(str(pipeline_directory), make_text_collection(["oil"])).key

    before = compute_key()
    (pipeline_directory / "README.md").write_text("A model card.")
    assert compute_key() == before
    with (pipeline_directory / name).open("ab") as stream:
        stream.write(b" ")
    assert compute_key() != before


@pytest.mark.slow
@pytest.mark.usefixtures("stub_default_models")
@pytest.mark.parametrize("language", OTHER_LANGUAGES)
def test_default_is_multilingual_for_other_languages(language):
    english, other = make_text_collection(ENGLISH), make_text_collection(OTHER_LANGUAGES[language])
    assert choose_encoder(None, other).name == hub.MULTILINGUAL_MODEL
    assert choose_encoder("default", english, queries=other).name == hub.MULTILINGUAL_MODEL
    assert choose_encoder(hub.ENGLISH_MODEL, other).name == hub.ENGLISH_MODEL


@pytest.mark.slow
@pytest.mark.usefixtures("stub_default_models")
@pytest.mark.parametrize("texts", [ENGLISH, ["the α and β decay", "5 µg", "👍", "great 👍👍"]])
def test_default_is_english_for_english(texts):
    collection = make_text_collection(texts)
    assert choose_encoder(None, collection, queries=collection).name == hub.ENGLISH_MODEL


@pytest.mark.slow
@pytest.mark.usefixtures("stub_default_models")
def test_stray_russian_row_is_not_embedded_by_english_default():
    support = make_text_collection(
        [*(f"the price of oil is up by {n}" for n in range(30)), "да да"]
    )
    default, explicit = (choose_encoder(name, support) for name in (None, hub.ENGLISH_MODEL))
    assert default.name == hub.ENGLISH_MODEL
    assert default.embed(["oil up", "да да"]).any(axis=1).tolist() == [True, False]
    assert explicit.embed(["да да"]).any()
    assert default.key != explicit.key


@pytest.mark.slow
@pytest.mark.usefixtures("timm_model")
@pytest.mark.parametrize("name", ["bundled", "timm"])
def test_image_key_covers_the_decoder(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = choose_image_encoder(name).key
    assert choose_image_encoder(name).key == before
    monkeypatch.setattr(
        image_files.read_image, "__code__", (lambda path, image_size: None).__code__
    )
    assert choose_image_encoder(name).key != before


def test_bundled_key_covers_submodules(monkeypatch):
    before = choose_image_encoder("bundled").key
    monkeypatch.setattr(resnet.ResidualBlock, "forward", lambda self, x: x)
    assert choose_image_encoder("bundled").key != before
