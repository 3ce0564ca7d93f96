# shellcheck shell=bash
# Every launch passes the hooks, and its arguments can be read: those of nvcc, cuBLAS and cuDNN.
all_seen() {
    expect "$1, withheld" "$(ask "SELECT value FROM meta WHERE key = 'use_withheld'")" ""
    expect "$1, blocks beside unread work" \
        "$(ask "SELECT count(*) FROM events WHERE reason = 'unseen_work'")" 0
    used=$(ask "SELECT count(*) FROM events WHERE reason = 'last_use'")
    ((used > 0)) || fail "$1: no use was seen"
    row "--track-use, $1: blocks used / escaped" \
        "$used / $(ask "SELECT count(*) FROM events WHERE reason LIKE 'in\_%' ESCAPE '\'")"
}

[ -x "$PROGRAMS/wasteful_steps" ] || skip "was built without nvcc"
[ -z "$SIMULATED" ] || command -v cuobjdump >/dev/null || skip "the simulator needs cuobjdump"
traced --track-use --cupti all "$PROGRAMS/wasteful_steps" >output.txt
all_seen "the runtime's launches"
expect "the achievable peak" "$(figure achievable_peak_bytes)" $((48 << 20))

if [ -z "$SIMULATED" ] && python3 -c 'import importlib.util as u; exit(not u.find_spec("torch"))'; then
    traced --track-use --cupti all python3 "$CLAIMS/pytorch.py" >output.txt
    all_seen PyTorch
fi
