"""Holds a tensor that it never uses, and another that it has finished with, across its peak."""

import torch

MIB = 1 << 20


spare = torch.empty(64 * MIB, dtype=torch.uint8, device="cuda")  # never used
staged = torch.empty(32 * MIB, dtype=torch.uint8, device="cuda")  # kept too long
staged.fill_(1)
staged[MIB:].fill_(2)  # its last use
result = torch.empty(48 * MIB, dtype=torch.uint8, device="cuda")
result.fill_(3)
