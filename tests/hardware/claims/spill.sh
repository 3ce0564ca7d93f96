# shellcheck shell=bash
# The limit shows in the device's size, spilled data is right, and spilled pages stay off the device.
traced --memory-limit 256M --spill 128M "$PROGRAMS/spilling" slowdown >speed.txt
expect "spilled bytes" "$(figure spilled_bytes)" $((128 << 20))
expect "reserved bytes" "$(figure peak_reserved_bytes)" $((256 << 20))
if [ -n "$SIMULATED" ]; then
    row "copies of a spilled block" "data intact; its speed needs a real GPU"
else
    row "copies of a spilled block" "$(head -n 1 speed.txt)"
fi

unexplained=$(figure unexplained_bytes)
if [ "$unexplained" = null ]; then
    row "NVML's figure for the process" "not available"
else
    row "NVML's figure for the process" "$((unexplained >> 20)) MiB is unexplained"
    ((unexplained < 128 << 20)) || fail "spilled pages seem to have moved to the device"
fi
