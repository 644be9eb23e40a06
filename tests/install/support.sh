# What this folder's scripts share. Each sources it, defines test_ functions, and calls run_tests.
set -euo pipefail
export LC_ALL=C
unset MAKEFLAGS PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR MANDIR DOCDIR SOURCE_DATE_EPOCH
build=${BUILD:-build}
weir=${WEIR:-$build/weir}
version=$("$weir" --version | sed -n '1s/^weir //p')

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

skip_all() {
    echo "[  SKIPPED ] $0: $1"
    exit 0
}

require() {
    for tool; do
        command -v "$tool" >/dev/null || skip_all "$tool is missing"
    done
}

expect() { diff -u --label expected <(echo "$1") --label found <(echo "$2"); }

commands() { "$weir" --help | sed -n 's/^  \([a-z]*\) .*/\1/p'; }
options_of() { "$weir" "$1" --help | sed -n 's/^  \(-.,\|   \) \(--[a-z0-9-]*\).*/\2/p'; }

# In the order written, since one may build on those before.
run_tests() {
    local test
    for test in $(grep -o '^test_\w*' "$0"); do
        echo "[ RUN      ] $test"
        "$test"
        echo "[       OK ] $test"
    done
}
