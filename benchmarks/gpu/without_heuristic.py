"""Shows, with PyTorch alone, what cuDNN computes for one convolution when libcudnn_heuristic is absent.

Run it once as it is, and once where no copy of that library can be loaded. docs/benchmarks.md has the result.
"""

from pathlib import Path

import torch
from torch.nn.functional import conv2d


def as_channels_last(tensor: torch.Tensor) -> torch.Tensor:
    """The same memory, taken to be laid out in the other way."""
    batch, channels, height, width = tensor.shape
    return tensor.view(batch, height, width, channels).permute(0, 3, 1, 2)


def main() -> None:
    torch.manual_seed(0)
    images = (torch.rand(8, 47, 75, 75) * 2 - 1).half()
    filters = (torch.rand(64, 47, 5, 5) * 2 - 1).half()
    found = conv2d(images.cuda(), filters.cuda(), stride=5, padding=2).cpu().double()
    loaded = "libcudnn_heuristic" in Path("/proc/self/maps").read_text()
    print(f"cuDNN {torch.backends.cudnn.version()}, {'with' if loaded else 'without'} libcudnn_heuristic")
    for name, x, w in (
        ("the right result", images, filters),
        ("that of inputs misread as channels-last", as_channels_last(images), as_channels_last(filters)),
    ):
        errors = (found - conv2d(x.double(), w.double(), stride=5, padding=2)).abs()
        print(
            f"  against {name}: off by up to {errors.max():.3f}, {(errors > 0.5).double().mean():.0%} wrong"
        )


if __name__ == "__main__":
    main()
