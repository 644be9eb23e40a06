#!/usr/bin/env bash
# The command finds its module and links no DPDK itself, and the example agrees with it.
set -euo pipefail
build=${BUILD:-build}
trap 'echo "$0: line $LINENO failed" >&2' ERR
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for program in weir libweir.so; do
    [ -z "$(objdump -p "$build/$program" | grep 'NEEDED.*librte')" ]
done
[ "$(nm --dynamic --defined-only "$build"/libweir-dpdk.so.* | awk '$2 != "A" { print $3 }')" = weir_dpdk_driver ]

"$build/weir" generate -q -c 2000 --duplicates 10% -w "$scratch/in.pcap"
"$build/weir" dedup -q --backend cpu -r "$scratch/in.pcap" --explain "$scratch/why"
copies=$(($(wc -l <"$scratch/why") - 1))
((copies > 0))

# Its clock is the real one, so a stall may part a copy from its original.
"$build/examples/dpdk_forward" --no-pci --no-huge --no-shconf --no-telemetry --iova-mode=va -m 128 \
    --log-level='*:error' --vdev "net_pcap0,rx_pcap=$scratch/in.pcap,tx_pcap=$scratch/out.pcap" >"$scratch/said"
[[ $(<"$scratch/said") =~ ^received\ 2000,\ sent\ ([0-9]+)$ ]]
((BASH_REMATCH[1] >= 2000 - copies && BASH_REMATCH[1] < 2000))
echo "[       OK ] the command and the example"

# net_memif joins two processes. Frames of any size get through, the last ones included.
"$build/weir" generate -q -c 3000 --sizes 60-9000 -w "$scratch/jumbo.pcap"
memif="dpdk:net_memif0,socket=$scratch/socket,socket-abstract=no"
mkfifo "$scratch/log"
timeout 60 "$build/weir" fingerprint --eal --no-pci -i "$memif,role=server" -c 3000 \
    -w "$scratch/carried" 2>"$scratch/log" &
exec 3<"$scratch/log"
grep -q -m 1 'listening on' <&3
"$build/weir" replay -q --eal --no-pci -r "$scratch/jumbo.pcap" --tx "$memif" --top-speed
wait $!
"$build/weir" fingerprint -q -r "$scratch/jumbo.pcap" -w - | cmp - "$scratch/carried"
echo "[       OK ] jumbo frames through net_memif"
