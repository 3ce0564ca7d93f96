# shellcheck shell=bash
# --track-use sees every kernel that CUPTI sees, and can read the arguments of each.
need_python torch
traced --track-use --cupti all python3 "$CLAIMS/launches.py" >output.txt
kernels=$(ask "SELECT count(*) FROM cupti_activity WHERE kind = 'kernel'")
((kernels > 0)) || fail "CUPTI saw no kernel"
withheld=$(ask "SELECT value FROM meta WHERE key = 'use_withheld'")
[ -z "$withheld" ] || fail "the findings are withheld: $withheld"
row "launches of PyTorch, cuBLAS and cuDNN" "all $kernels passed the hooks"

gpuheap summary --json trace.sqlite >summary.json
# A library's workspace may be unused too, but it is smaller.
unused=$(python3 -c 'import json, sys
print(*[f["site"]["line"] for f in json.load(sys.stdin)["findings"] if f["kind"] == "unused"][:1])' <summary.json)
expect "the line of the largest unused tensor" "$unused" \
    "$(grep -n never_used "$CLAIMS/launches.py" | cut -d: -f1)"
row "kernels' arguments" "read: the tensor that no kernel was given is found"
