#!/usr/bin/env bash
# check_search.sh SEARCH WEIR [BACKEND...]: checks the example's matches on the CPU, and on the other
# back ends if there is a GPU.
set -euo pipefail
export LC_ALL=C
search=$1
weir=$2
shift 2
trap 'echo "$0: line $LINENO failed" >&2' ERR
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$weir" generate -q -c 20000 --payload text --duplicates 10% -w "$scratch/text.pcap"
"$weir" dedup -q --backend cpu -r "$scratch/text.pcap" -w "$scratch/kept.pcap"

# The word cannot overlap itself, and no header of this capture holds it.
expected=$(grep -aoF ' the' "$scratch/kept.pcap" | wc -l)
"$search" ' the' "$scratch/text.pcap" cpu >"$scratch/cpu"
((expected > 100 && $(awk '{ sum += $2 } END { print sum }' "$scratch/cpu") == expected))
"$search" ' the' "$scratch/text.pcap" | cmp - "$scratch/cpu"

for backend; do
    if "$weir" fingerprint -q --backend cuda -r traces/sample.pcap 2>/dev/null; then
        "$search" ' the' "$scratch/text.pcap" "$backend" 2>&1 | cmp - "$scratch/cpu"
    else
        echo "[  SKIPPED ] $backend: there is no GPU"
    fi
done
