"""Device selection and numerical precision."""

import pytest
import torch

from fsl_helpers.utils.devices import (
    describe_device,
    select_device,
    use_fast_precision,
    use_full_float32,
)

CUDNN = torch.backends.cudnn


def test_legacy_tf32_flag_is_readable_inside_full_float32():
    with use_full_float32(), use_full_float32():
        assert CUDNN.allow_tf32 is False
    assert CUDNN.allow_tf32 is True


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_convolution_matches_float64_inside_full_float32():
    generator = torch.Generator().manual_seed(0)
    images, weight = torch.randn(2, 64, 64, 16, 16, generator=generator)
    weight = weight[:, :, :3, :3].contiguous()
    expected = torch.conv2d(images.double(), weight.double())
    with use_full_float32():
        actual = torch.conv2d(images.cuda(), weight.cuda()).cpu()
    assert (actual - expected).abs().max() < 1e-3  # TF32's error is about 3e-2.


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(1, 1, "cuda"), (0, 1, "mps"), (0, 0, "cpu")]
)
def test_auto_selects_preferred_device(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cuda))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
    monkeypatch.setattr(torch.mps, "device_count", lambda: mps)
    assert select_device().type == expected


@pytest.mark.parametrize(
    ("is_supported", "dtype"), [(True, torch.bfloat16), (False, torch.float32)]
)
def test_bfloat16_requires_hardware_support(monkeypatch, is_supported, dtype):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: is_supported)
    with use_fast_precision(torch.device("cpu")):
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == dtype


def test_describe_device_names_a_cuda_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: f"Model {device.index}")
    assert describe_device(torch.device("cuda:1")) == "cuda:1 (Model 1)"
    assert describe_device(torch.device("cpu")) == "cpu"
