"""A few steps of training a ResNet: the workload of the Dockerfile beside this file."""

import torch
import torchvision

torch.manual_seed(0)
model = torchvision.models.resnet50().cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(6):
    optimiser.zero_grad()
    with torch.autocast("cuda", torch.bfloat16):
        model(torch.randn(64, 3, 224, 224, device="cuda")).float().square().mean().backward()
    optimiser.step()
print("trained")
