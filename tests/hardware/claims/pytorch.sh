# shellcheck shell=bash
# PyTorch computes the same, its profiler gets the same events, and we find its tensors' peak.
need_python torch
same_output pytorch.py
row "PyTorch: matrix product, convolution, graph" "same with and without gpuheap"
events=$(sed -n 's/^gpu_events //p' traced.txt)
((events > 0)) || fail "torch.profiler got no GPU events"
row "PyTorch: a later torch.profiler gets" "$events GPU events, as it does alone"
expect "the peak of tensors" "$(figure peak_tensor_bytes)" "$(sed -n 's/^peak //p' traced.txt)"
row "PyTorch: the peak of tensors" "$(figure peak_tensor_bytes) bytes, as max_memory_allocated()"
