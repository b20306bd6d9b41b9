"""PyTorch work that prints a hash of its results, for `matrix prune -- python prune_work.py WORK…`."""

import hashlib
import os
import sys

import torch
import torchvision


def train(model: torch.nn.Module, batch: torch.Tensor, steps: int) -> torch.Tensor:
    optimiser = torch.optim.SGD(model.cuda().parameters(), lr=0.01, momentum=0.9)
    for _ in range(steps):
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            model(batch).float().square().mean().backward()
        optimiser.step()
    return torch.cat([each.detach().flatten() for each in model.parameters()])


def resnet() -> torch.Tensor:
    return train(torchvision.models.resnet50(), torch.randn(64, 3, 224, 224, device="cuda"), 6)


def transformer() -> torch.Tensor:
    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    return train(torch.nn.TransformerEncoder(layer, 4), torch.randn(32, 512, 512, device="cuda"), 6)


def sort() -> torch.Tensor:
    return torch.randn(1 << 24, device="cuda").sort().values


def nms() -> torch.Tensor:
    boxes = torch.rand(20000, 4, device="cuda").cumsum(1)
    kept: torch.Tensor = torchvision.ops.nms(boxes, boxes[:, 0], 0.5)
    return kept


def lfilter() -> torch.Tensor:
    import torchaudio

    filtered: torch.Tensor = torchaudio.functional.lowpass_biquad(
        torch.randn(64, 80000, device="cuda"), 16000, 900
    )
    return filtered


def quantise() -> torch.Tensor:
    from bitsandbytes import functional

    restored: torch.Tensor = functional.dequantize_4bit(
        *functional.quantize_4bit(torch.randn(4096, 4096).cuda())
    )
    return restored


os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.use_deterministic_algorithms(True)
torch.manual_seed(0)
for name in sys.argv[1:]:
    result = globals()[name]().cpu()
    print(hashlib.sha256(result.numpy().tobytes()).hexdigest())
