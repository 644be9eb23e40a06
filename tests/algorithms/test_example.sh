#!/usr/bin/env bash
# examples/tasks.cu as plain C, and as nvcc built it if there is a GPU.
set -euo pipefail
build=${BUILD:-build}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

check() {
    echo "[ RUN      ] $1"
    "${@:2}" | diff - <(printf '%s takes %s steps\n' 77031 350 52527 339 78791 337)
    echo "[       OK ] $1"
}

${EXAMPLE_CC:-cc} -Iinclude -x c examples/tasks.cu -L"$build" -lweir -o "$scratch/tasks"
check the_example_runs_as_plain_c env LD_LIBRARY_PATH="$build" ${EMULATOR-} "$scratch/tasks"

if [[ $("${WEIR:-$build/weir}" devices) =~ cuda\ 0\ +usable ]]; then
    check cuda_the_example_runs "$build/examples/tasks" cuda
else
    echo "[  SKIPPED ] cuda_the_example_runs: there is no GPU"
fi
