"""A training loop that keeps its outputs and evaluates with autograd on."""

import torch

torch.cuda.memory._record_memory_history()
model = torch.nn.Sequential(torch.nn.Linear(1024, 1024), torch.nn.Tanh()).cuda()
optimizer = torch.optim.Adam(model.parameters())
kept = []
for _ in range(8):
    output = model(torch.ones(1024, 1024, device="cuda"))
    output.sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    kept.append(output.detach())
    model(torch.ones(2048, 1024, device="cuda")).sum()
torch.cuda.memory._dump_snapshot("snapshot.pickle")
