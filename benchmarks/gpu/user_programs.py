"""Programs as users write them, for `matrix run --axis … -- python user_programs.py NAME [STEPS]`."""

import sys


def train(steps: int, *, tuned: bool = False) -> None:
    """ResNet-18, fed by loader workers."""
    import torch
    import torchvision

    torch.backends.cudnn.benchmark = tuned
    model = torchvision.models.resnet18().cuda()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    labels = torch.randint(1000, (steps * 128,))
    batches = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(labels), 128, num_workers=2)
    images = torch.randn(128, 3, 224, 224, device="cuda")
    for step, (wanted,) in enumerate(batches):
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.float16):
            loss = torch.nn.functional.cross_entropy(model(images), wanted.cuda())
        loss.backward()
        optimiser.step()
        print(f"step {step}: {loss.item():.3f}", flush=True)


def tuned(steps: int) -> None:
    train(steps, tuned=True)


def patches(steps: int) -> None:
    """Trains a head on a frozen layer, whose shape cuDNN gets wrong without its heuristic."""
    import torch

    layer = torch.nn.Conv2d(47, 64, 5, stride=5, padding=2).cuda().half().requires_grad_(False)
    head = torch.nn.Linear(15, 16).cuda().half()
    optimiser = torch.optim.SGD(head.parameters(), lr=0.01)
    images = torch.randn(8, 47, 75, 75, device="cuda").half()
    for _ in range(steps):
        optimiser.zero_grad()
        head(layer(images)).square().mean().backward()
        optimiser.step()


def graph(steps: int) -> None:
    """One convolution, replayed from a CUDA graph."""
    import torch

    layer = torch.nn.Conv2d(64, 64, 3).cuda().half()
    images = torch.randn(32, 64, 56, 56, device="cuda").half()
    layer(images)
    recorded = torch.cuda.CUDAGraph()
    with torch.cuda.graph(recorded):
        layer(images)
    for _ in range(steps):
        recorded.replay()
    torch.cuda.synchronize()


def jax(steps: int) -> None:
    from jax import jit, lax, numpy

    convolve = jit(lambda images, filters: lax.conv(images, filters, (1, 1), "SAME"))
    images, filters = numpy.ones((32, 64, 56, 56), "float16"), numpy.ones((64, 64, 3, 3), "float16")
    for _ in range(steps):
        convolve(images, filters).block_until_ready()


def cupy(steps: int) -> None:
    from cupy import ones

    square = ones((2048, 2048), "float16")
    for _ in range(steps):
        product = square @ square
    print(product[0, 0])


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]) if len(sys.argv) > 2 else 20)
