import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from code4uie.compute import int8


@pytest.mark.skipif(not int8.is_supported(), reason="int8 needs AVX2")
@settings(max_examples=20)
@given(outliers=st.lists(st.integers(0, 255), max_size=8), size=st.sampled_from([1e-4, 1, 1e4]))
@example(outliers=[0, 64, 128, 192], size=1)  # Rotated, every input is at its peak.
def test_int8_stays_close_to_float32_despite_outliers(outliers, size):
    torch.manual_seed(0)
    layer = torch.nn.Sequential(torch.nn.Linear(256, 96)).requires_grad_(False)
    rows = torch.randn(1, 3, 256) * size
    rows[0, 0, outliers] = 1000 * size
    rows[0, 1] = 0
    exact = layer(rows)
    int8.quantize(layer)
    assert ((layer(rows) - exact).norm(dim=-1) < 0.025 * exact.norm(dim=-1)).all()
