# shellcheck shell=bash
# With real cuBLAS under it, a training loop gets its two findings, and its snapshot the same peak.
need_python torch
traced python3 "$CLAIMS/training.py"
gpuheap summary trace.sqlite >summary.txt
expect "findings" "$(sed -n 's/^ [0-9]\. \([^:]*\):.*/\1/p' summary.txt | sort | xargs)" \
    "Growth Missing no_grad"
grep -q "That is 4.00 MiB a step" summary.txt || fail "the growth is not 4 MiB a step"
row "PyTorch: kept outputs and a missing no_grad" "both found"

peak=$(figure peak_tensor_bytes)
rm trace.sqlite
gpuheap import snapshot.pickle -o trace.sqlite 2>import.txt
expect "the snapshot's peak" "$(figure peak_tensor_bytes)" "$peak"
row "PyTorch: an imported snapshot" "the same peak as our own trace"
