import torch
from hypothesis import given
from hypothesis import strategies as st

from rcnn.warped.winograd import WinogradConv

SIZES = st.integers(1, 18)


@given(st.integers(1, 3), SIZES, SIZES, SIZES, SIZES)
def test_it_equals_direct_convolution(count, inputs, outputs, height, width):
    torch.manual_seed(0)
    direct, maps = torch.nn.Conv2d(inputs, outputs, 3, padding=1), torch.randn(count, inputs, height, width)
    with torch.inference_mode():
        torch.testing.assert_close(WinogradConv(direct)(maps), direct(maps), atol=1e-4, rtol=0)
