"""Small models of each usual kind, made from configurations. Prints what PyTorch saw."""

import json

import torch
import transformers
from torch import nn

peaks = {}


def measured(function):
    torch.cuda.reset_peak_memory_stats()
    function()
    peaks[function.__name__] = torch.cuda.max_memory_allocated()


def train(model, loss):
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        loss().backward()
        optimizer.step()
        optimizer.zero_grad()


def language_model(precision=torch.bfloat16):
    config = transformers.LlamaConfig(
        vocab_size=512,
        hidden_size=128,
        intermediate_size=256,
        num_hidden_layers=2,
        num_attention_heads=2,
    )
    config._attn_implementation = "sdpa"
    return transformers.LlamaForCausalLM(config).to("cuda", precision)


@measured
def transformer():
    tokens = torch.arange(2048).remainder(512).repeat(4, 1).cuda()
    # Attention that is not fused is refused.
    with nn.attention.sdpa_kernel(
        [nn.attention.SDPBackend.FLASH_ATTENTION, nn.attention.SDPBackend.EFFICIENT_ATTENTION]
    ):
        for precision in torch.bfloat16, torch.float32:
            model = language_model(precision)
            train(model, lambda model=model: model(tokens, labels=tokens).loss)


@measured
def convolutional():
    config = transformers.ResNetConfig(embedding_size=16, hidden_sizes=[16, 32], depths=[1, 1])
    model = transformers.ResNetForImageClassification(config).cuda().train()
    images, labels = (
        torch.zeros(8, 3, 64, 64, device="cuda"),
        torch.zeros(8, dtype=torch.long).cuda(),
    )
    train(model, lambda: model(images, labels=labels).loss)


@measured
def generation():
    model, prompt = language_model().eval(), torch.arange(3, 11)[None].cuda()
    passes = []

    def count_pass(*_):
        passes.append(None)
        assert len(passes) <= 12, "it does not end"

    model.register_forward_hook(count_pass)
    # What kernels would have written reads as "go on" in the one case, and "stop" in the other.
    for old_contents in 0, 1:
        for way in {}, {"do_sample": True}, {"num_beams": 2}:
            blocks = [torch.full([512], old_contents).byte().cuda() for _ in range(500)]
            del blocks
            passes.clear()
            model.generate(prompt, max_new_tokens=12, **way)
            assert len(passes) == 12, (way, len(passes))


@measured
def recurrent():
    model = nn.LSTM(16, 32, num_layers=2, bidirectional=True, dropout=0.1).cuda()
    train(model, lambda: model(torch.zeros(10, 4, 16, device="cuda"))[0].sum())


@measured
def graph_on_a_side_stream():
    model, batch = nn.Linear(64, 64).cuda(), torch.zeros(8, 64, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        model(batch)
    side.record_event().synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(batch)
    graph.replay()


try:
    torch.empty(2 << 30, dtype=torch.uint8, device="cuda")
except torch.OutOfMemoryError as error:
    print(json.dumps({"peaks": peaks, "refusal": str(error)}))
