"""x / (1 + |x|), on the GPU."""

import importlib

import torch

# Importing the extension registers its operator.
importlib.import_module("softclip._ops")
softclip = torch.ops.softclip.softclip
