"""A matrix product, a convolution, a graph and a profile. Every run must print the same."""

import torch


def show(name: str, tensor: torch.Tensor) -> None:
    print(name, repr(tensor.double().sum().item()))


def whole_numbers(*shape: int) -> torch.Tensor:
    """Their sums are exact, whichever algorithm a library picks."""
    return torch.randint(-3, 4, shape, generator=torch.Generator().manual_seed(1)).float().cuda()


matrix = whole_numbers(512, 512)
for _ in range(3):
    product = matrix @ matrix
    torch.cuda.empty_cache()
show("product", product)
show("convolution", torch.conv2d(whole_numbers(8, 3, 64, 64), whole_numbers(16, 3, 3, 3)).round())

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    doubled = matrix * 2 + 1
matrix += 1
graph.replay()
show("graph", doubled)

with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    show("profiled", matrix * 3)
events = profile.events() or []
print("gpu_events", sum(event.device_type == torch.autograd.DeviceType.CUDA for event in events))
print("peak", torch.cuda.max_memory_allocated())
