"""PyTorch programs, right and wrong, for a simulated device of 1 GiB.

Usage: torch_cases.py CASE... Importing PyTorch takes seconds, so each case runs in a fork, with the
variable CASE set. It leaves PyTorch's own figures in CASE.json, and its exit status in CASE.status.
"""

import collections
import contextlib
import gc
import json
import os
import sys
import threading
from pathlib import Path

import torch
import torch.utils.checkpoint
from torch import nn

WIDTH, BATCH, LAYERS = 256, 1024, 3
ROWS = torch.zeros(BATCH, WIDTH)  # 1 MiB


def mib(count):
    return torch.empty(count << 20, dtype=torch.uint8, device="cuda")  # mib


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        hidden = self.mix(x.sin())  # mix
        return x + hidden.tanh()  # residual


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.head = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return self.head(x)  # head


class Node:
    def __init__(self, tensor):
        self.tensor, self.root = tensor, self


def validate(model, batch, mistakes):
    model.eval()
    with torch.set_grad_enabled("no_grad" in mistakes):
        for _ in range(3):
            scores = model(batch)  # evaluated
    model.train()
    return scores.shape


STORE = []


def train(*mistakes, steps=12, optimizer_type=torch.optim.Adam):
    model = Model().to("cuda")  # parameters
    optimizer = optimizer_type(model.parameters())
    total, recent = 0, collections.deque(maxlen=3)
    for step in range(steps):
        batch = ROWS.to("cuda")
        result = model(batch)  # result
        optimizer.zero_grad()
        result.square().mean().backward()  # backward
        optimizer.step()  # optimizer
        recent.append(result.detach() + 1)
        if "graph" in mistakes:
            metric = model(batch).abs().mean()  # metric
            total = total + metric  # total
        if "outputs" in mistakes:
            STORE.append(result.detach())  # outputs
        if "cycle" in mistakes:
            Node(batch * 3)  # cycle
            if step % 4 == 3:
                gc.collect()
        if step % 5 == 4:
            validate(model, batch, mistakes)
    STORE.append(None)


def recorded(function):
    torch.cuda.memory._record_memory_history(stacks="python")
    function()
    torch.cuda.memory._dump_snapshot(f"{os.environ['CASE']}.pickle")


def shuffle_blocks():
    """Sizes that leave rests too small to split, a second stream, and segments that go back."""
    tensors = [torch.empty(size, dtype=torch.uint8, device="cuda") for size in (1, 19_999_999, 777)]
    tensors.append(mib(30))
    with torch.cuda.stream(torch.cuda.Stream()):
        tensors.append(mib(50))
    tensors[1].record_stream(torch.cuda.Stream())
    del tensors[1:4]
    torch.cuda.empty_cache()
    STORE.append(torch.empty((64 << 20) - 1000, dtype=torch.uint8, device="cuda"))


def healthy():
    recorded(lambda: (train(), shuffle_blocks()))


def expandable():
    torch._C._accelerator_setAllocatorSettings("expandable_segments:True")
    healthy()


def late_history():
    shuffle_blocks()
    dropped = mib(7)
    recorded(lambda: (dropped.untyped_storage().resize_(0), train("outputs")))


def plain():
    train()


def graph():
    train("graph")


def outputs():
    train("outputs")


def cycle():
    train("cycle")


def no_grad():
    train("no_grad")


def all_mistakes():
    train("graph", "outputs", "cycle", "no_grad")


def short_run():
    train("outputs", steps=3, optimizer_type=torch.optim.SGD)


def graph_never_freed():
    model = Model().to("cuda")
    for _ in range(6):
        logits = model(ROWS.to("cuda"))  # logits
        loss = logits.square().mean()
        STORE.append(loss)  # losses
    save_figures()
    os._exit(0)


def cycle_never_collected():
    gc.collect()
    for _ in range(6):
        Node(mib(2) + 1)  # garbage


def several_lines():
    def features():
        mib(1)
        first = torch.ones(1 << 20, device="cuda")
        return first, first + 1

    Model().to("cuda")
    for _ in range(5):
        STORE.append(features())  # features


def concatenated():
    everything = torch.empty(0, WIDTH, device="cuda")
    for _ in range(10):
        everything = torch.cat([everything, ROWS.to("cuda")])  # concatenated


def small_model_kept():
    """Too few layers to tell a graph by their number, and Python frees only the results."""
    model = nn.Sequential(nn.Linear(WIDTH, 1024), nn.GELU(), nn.Linear(1024, 4)).to("cuda")
    for _ in range(8):
        batch = torch.randn(BATCH, WIDTH, device="cuda")
        STORE.append(model(batch))  # gathered


def full_buffer():
    """The batch gets longer only until the buffer is full."""
    buffer = collections.deque(maxlen=8)
    for _ in range(30):
        buffer.append(ROWS.to("cuda"))
        STORE[:] = [torch.cat(list(buffer))]


def innocent():
    """Things that look like the mistakes, and are not."""
    data = [ROWS.to("cuda") for _ in range(12)]
    model, side = Model().to("cuda"), Model().to("cuda")
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
    # A branch whose result nobody uses.
    model.register_forward_hook(lambda _, inputs, output: side(output) is None or None)
    for epoch in range(3):
        results = []
        for step, batch in enumerate(data):
            result = torch.utils.checkpoint.checkpoint(model.layers[0], batch, use_reentrant=False)
            result = model(result)
            results.append(result.detach())
            if (epoch, step) == (1, 5):
                continue  # as for a loss that is not finite
            result.sum().backward(retain_graph=True)
            if step % 2:
                optimizer.step()
                optimizer.zero_grad()
    Node(results)
    del results
    gc.collect()
    with torch.no_grad():
        context = data[0]
        for _ in range(12):
            context = model(context.repeat(2, 1)[: len(context) + 256])


def sequence():
    """One graph over many items, which a single backward pass uses at the end."""
    cell, state = Layer().to("cuda"), ROWS.to("cuda")
    for _ in range(20):
        state = cell(state) + ROWS.to("cuda")
    state.sum().backward(retain_graph=True)


def two_models():
    maker, judge = Layer().to("cuda"), Layer().to("cuda")
    first, second = torch.optim.Adam(judge.parameters()), torch.optim.Adam(maker.parameters())
    for _ in range(5):
        made = maker(ROWS.to("cuda"))
        judge(made.detach()).sum().backward()
        first.step()
        judge(made).sum().backward()
        second.step()  # second


def late_evaluation():
    """The loop that goes wrong is not the main one, and the model is an installed package's."""
    sys.path.insert(0, str(Path("site-packages").absolute()))
    from zoo import Network

    train(steps=3)
    network, total = Network().to("cuda"), 0
    for _ in range(9):
        score = network(ROWS.to("cuda")).mean()  # score
        total += score  # summed


def first_step_fails():
    model = nn.Sequential(*(nn.Sigmoid() for _ in range(20)))
    model(mib(100).view(torch.float32).requires_grad_()).sum().backward()


def wrong_blame():
    def workspace():
        return torch.empty(96 << 20, dtype=torch.uint8, device="cuda")

    def prediction():
        return torch.empty(12 << 20, dtype=torch.uint8, device="cuda")  # prediction

    while True:
        workspace()
        STORE.append(prediction())


def fragmented():
    STORE.extend(mib(100) for _ in range(9))
    STORE.clear()
    pairs = [(mib(4), mib(96)) for _ in range(9)]
    STORE.extend(small for small, _ in pairs)
    del pairs
    mib(200)


def fragmented_cured():
    torch._C._accelerator_setAllocatorSettings("expandable_segments:True")
    fragmented()


def oom_retry():
    for size in 3000, 1500, 750:
        try:
            return mib(size)
        except torch.OutOfMemoryError:
            pass


def kept_outputs():
    for _ in range(20):
        mib(1)
        STORE.append(torch.empty(8 << 20, dtype=torch.uint8, device="cuda"))  # kept
    STORE.clear()


def varlen():
    """Each batch is too long for the cached segments, so PyTorch has to flush and retry."""
    for length in range(100, 400, 20):
        pair = mib(length), mib(length)
        del pair


def varlen_cured():
    torch._C._accelerator_setAllocatorSettings("expandable_segments:True")
    varlen()


class Refuses(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x + 1

    @staticmethod
    def backward(_, gradient):
        raise KeyError((gradient * 2).shape)


def other_backwards():
    x = ROWS.to("cuda").requires_grad_()
    x.sin().backward(ROWS.to("cuda"))  # explicit
    with contextlib.suppress(KeyError):
        Refuses.apply(x).sum().backward()  # raises
    loss = torch.utils.checkpoint.checkpoint(torch.sin, x, use_reentrant=True).sum()
    loss.backward()  # reentrant
    thread = threading.Thread(target=lambda: x.cos().sum().backward())  # threaded
    thread.start()
    thread.join()


def save_figures():
    stats = torch.cuda.memory_stats()
    figures = {
        "peak": torch.cuda.max_memory_allocated(),
        "tensors": stats["allocation.all.allocated"],
        "retries": stats["num_alloc_retries"],
        "failures": stats["num_ooms"],
    }
    Path(f"{os.environ['CASE']}.json").write_text(json.dumps(figures))


def main():
    # An optimizer's first use imports a great deal.
    torch.optim.SGD([torch.zeros(1, requires_grad=True)]).step()
    gc.freeze()
    for case in sys.argv[1:]:
        os.environ["CASE"] = case
        if child := os.fork():
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            Path(f"{case}.status").write_text(str(status))
            continue
        try:
            globals()[case]()
        finally:
            save_figures()
        return


main()
