#!/usr/bin/env bash
# check_examples.sh FOLDER WEIR: compares the examples built in FOLDER with the command.
set -euo pipefail
folder=$1
weir=$2
trap 'echo "$0: line $LINENO failed" >&2' ERR

hits=$("$weir" fingerprint -q --backend cpu --rabin-window 48 -r traces/sample.pcap -w - | wc -l)
[[ $("$folder/fingerprint" traces/sample.pcap) == "packet "*" of the $hits fingerprints" ]]

tests/install/check_search.sh "$folder/search" "$weir"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

compare_on() {
    "$weir" dedup -q --backend cpu -r "$1" -w "$scratch/kept" --explain "$scratch/why"
    (($(wc -l <"$scratch/why") > 1))
    "$folder/queue" "$1" | cmp - <(tail -n +2 "$scratch/why" | cut -f 1,2)
    "$folder/pcap_loop" "$1" "$scratch/looped"
}

# It fills the queue's ring several times.
"$weir" generate -q -c 60000 --sizes 64-400 --duplicates 10% -w "$scratch/long.pcap"
compare_on "$scratch/long.pcap"
cmp "$scratch/looped" "$scratch/kept"

# Each of those packets has a payload.
"$folder/stage" "$scratch/long.pcap" "$scratch/staged" 2>/dev/null
cmp "$scratch/staged" "$scratch/kept"

"$weir" generate -q -c 5000 --repeats 50% -w "$scratch/repeats.pcap"
[[ $("$folder/link" "$scratch/repeats.pcap") == "5000 packets: "[1-9]*" lost, 0 refused"*": "[1-4][0-9].?"% saved" ]]

# Raw IP, whose DLT_ and LINKTYPE_ values differ, in microseconds. The second packet is the first
# one hop on, 49 ms later. The third comes 51 ms after the first, so it stays.
record() { printf "\1\0\0\0$1\0\0\24\0\0\0\24\0\0\0\x45\0\0\24\0\7\0\0$2\xfd\0\0\12\0\0\1\12\0\0\2"; }
{
    printf '\xd4\xc3\xb2\xa1\2\0\4\0\0\0\0\0\0\0\0\0\0\0\4\0\x65\0\0\0'
    record '\x00\x00' '\x40'
    record '\x68\xbf' '\x3f'
    record '\x38\xc7' '\x3e'
} >"$scratch/raw.pcap"
compare_on "$scratch/raw.pcap"
(($(wc -c <"$scratch/looped") == 24 + 2 * 36 && $(wc -c <"$scratch/kept") == 24 + 2 * 36))
[[ $("$folder/stage" "$scratch/raw.pcap" /dev/null 2>&1) == "3 of 3 packets dropped" ]]
