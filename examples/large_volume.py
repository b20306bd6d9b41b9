"""A convolution of a large volume, from pytorch#163539. It prints how much of the last slice is wrong."""

import torch
from torch.nn.functional import conv3d

torch.manual_seed(0)
x = torch.randn(1, 16, 124, 1282, 722, device="cuda", dtype=torch.bfloat16)
w = torch.randn(16, 16, 1, 3, 3, device="cuda", dtype=torch.bfloat16)
whole, last = conv3d(x, w)[:, :, -1:], conv3d(x[:, :, -1:].contiguous(), w)
print(f"{((whole - last).abs() > 1).float().mean().item():.1%} of the last slice is wrong")
