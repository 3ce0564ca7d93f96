"""Starts torch.profiler once the device is in use, and prints what the profiler got."""

import json

import torch

numbers = torch.ones(1 << 20, device="cuda")
torch.cuda.synchronize()
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    (numbers * 2).sum().item()
on_gpu = [event.device_type == torch.autograd.DeviceType.CUDA for event in profile.events() or []]
print(json.dumps({"gpu_events": sum(on_gpu)}))
