"""Run it under --memory-limit 256M --spill 256M. It needs half as much again as the limit."""

import torch

MIB = 2**20


def filled(size, value):
    return torch.full((size * MIB,), value, dtype=torch.uint8).cuda()


def retries():
    return torch.cuda.memory_stats()["num_alloc_retries"]


assert torch.cuda.get_device_properties(0).total_memory == 256 * MIB

# The cache holds what these need, in pieces that are too small. It must flush, and nothing spill.
for _ in range(2):
    idle = [filled(40, 0) for _ in range(5)]
    del idle
    large = filled(120, 1)
    assert torch.cuda.memory_reserved() <= 256 * MIB
    del large
    torch.cuda.empty_cache()

kept = [filled(120, 2), filled(120, 3)]
before = retries()
kept.append(filled(120, 4))  # spills
assert retries() == before + 1
kept[0].copy_(kept[2])
assert [(int(each.cpu().min()), int(each.cpu().max())) for each in kept] == [(4, 4), (3, 3), (4, 4)]

# During a capture PyTorch neither flushes nor asks again, so its first request must spill.
side = torch.cuda.Stream()
graph = torch.cuda.CUDAGraph()
with torch.cuda.stream(side):
    graph.capture_begin()
    captured = torch.empty(60 * MIB, dtype=torch.uint8, device="cuda")
    captured.copy_(kept[1][: 60 * MIB])
    graph.capture_end()
graph.replay()
assert int(captured.cpu().min()) == 3

try:
    filled(200, 5)
except torch.OutOfMemoryError:
    print("done")
