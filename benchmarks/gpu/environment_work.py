"""Programs for environment.py, which each print a sum of their results: environment_work.py NAME."""

import os
import sys
from collections.abc import Callable
from typing import Any


def jax_training() -> Any:
    # Autotuning would launch other kernels in each run.
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    def loss(weights: Any, batch: Any) -> Any:
        return (jax.nn.relu(batch @ weights) @ weights.T).mean()

    weights = jax.random.normal(jax.random.key(0), (1024, 1024))
    step = jax.jit(jax.grad(loss))
    for _ in range(5):
        weights -= 0.01 * step(weights, weights[:256])
    return weights


def cupy_arrays() -> Any:
    import cupy

    values = cupy.linspace(0, 1, 1 << 22, dtype="float32").reshape(2048, 2048)
    return cupy.sort(cupy.tanh(values @ values.T / 2048).max(axis=1))


def language_model() -> Any:
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = transformers.LlamaConfig(
        hidden_size=1024, intermediate_size=2816, num_hidden_layers=4, num_attention_heads=8
    )
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(sizes).bfloat16().eval()
        return model.generate(torch.arange(64)[None], max_new_tokens=16, do_sample=False)


def with_pytorch(name: str) -> Any:
    import torch
    import torchvision

    nn = torch.nn

    def noise(*shape: int) -> Any:
        return torch.randn(*shape, device="cuda")

    def gradient(model: Any, batch: Any) -> Any:
        result = model.cuda()(batch.requires_grad_())
        (result[0] if isinstance(result, tuple) else result).float().square().mean().backward()
        return batch.grad

    def attention() -> Any:
        with nn.attention.sdpa_kernel(nn.attention.SDPBackend.CUDNN_ATTENTION):
            return nn.functional.scaled_dot_product_attention(*noise(3, 4, 8, 512, 64).half())

    models = torchvision.models
    programs: dict[str, Callable[[], Any]] = {
        "fft": lambda: torch.fft.rfft2(noise(8, 256, 256)).abs(),
        "lstm": lambda: gradient(nn.LSTM(256, 256, 2), noise(50, 16, 256)),
        "resnet_fp32": lambda: gradient(models.resnet50(), noise(7, 3, 160, 160)),
        "mobilenet_fp16": lambda: models.mobilenet_v2().cuda().half().eval()(noise(16, 3, 224, 224).half()),
        "transformer": lambda: gradient(nn.TransformerEncoderLayer(512, 8), noise(128, 16, 512)),
        "conv3d": lambda: gradient(nn.Conv3d(32, 32, 3), noise(2, 32, 32, 32, 32)),
        "attention": attention,
        "eigenvalues": lambda: torch.linalg.eigvalsh(noise(256, 256)),
        "sparse": lambda: noise(512, 512).relu().to_sparse_csr() @ noise(512, 64),
        "sort": lambda: noise(1 << 22).sort().values.cumsum(0),
        "bessel": lambda: torch.special.bessel_j0(noise(1 << 20)),
        "nms": lambda: torchvision.ops.nms(noise(2000, 4).abs().cumsum(1), noise(2000), 0.5),
    }
    torch.manual_seed(0)
    return programs[name]().detach().double()


OWN = {"jax": jax_training, "cupy": cupy_arrays, "language": language_model}
print(f"{float((OWN[sys.argv[1]]() if sys.argv[1] in OWN else with_pytorch(sys.argv[1])).sum()):.3g}")
