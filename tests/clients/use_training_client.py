"""Peaks in its backward pass, among tensors that are autograd's to make and to free."""

import math

import torch

weight = torch.ones(1 << 20, device="cuda", requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0.1, foreach=False)
for _ in range(3):
    loss = math.prod([weight] * 8, start=weight).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
