# shellcheck shell=bash
# Programs that lean on the wait in cudaFree see the same under --free auto as alone.
! ldd "$PROGRAMS/generated" | grep -q "libnvrtc.*not found" || skip "needs NVRTC"
"$PROGRAMS/generated" 0 12 >alone.txt
gpuheap run --no-record --free auto "$PROGRAMS/generated" 0 12 >auto.txt
cmp alone.txt auto.txt || fail "a generated program could tell that its frees did not wait"
row "generated programs that cannot tell --free auto" "$(grep -c '^seed' auto.txt)"
