#!/usr/bin/env bash
# check_examples.sh FOLDER WEIR: compares the examples built in FOLDER with the command.
set -euo pipefail
folder=$1
weir=$2
trap 'echo "$0: line $LINENO failed" >&2' ERR

hits=$("$weir" fingerprint -q --backend cpu --rabin-window 48 -r traces/sample.pcap -w - | wc -l)
[[ $("$folder/fingerprint" traces/sample.pcap) == "packet "*" of the $hits fingerprints" ]]
