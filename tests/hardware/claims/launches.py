"""Launches from PyTorch, cuBLAS and cuDNN, beside one tensor that no kernel is given."""

import torch

never_used = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
matrix = torch.ones(4096, 4096, device="cuda")
product = matrix @ matrix
images = torch.conv2d(matrix.view(16, 4, 512, 512), torch.ones(4, 4, 3, 3, device="cuda"))
print((product.sum() + images.sum()).item())
