#!/usr/bin/env bash
# The source archive. check_deb.sh builds from it.
. tests/install/support.sh

name=weir-$version
# Tests install no package.
make_archive() { make -s --old-file=dist-tools dist "$@"; }

test_it_holds_the_source_in_one_folder() {
    make_archive BUILD="$scratch/first"
    tar -tf "$scratch/first/$name.tar.gz" >"$scratch/listed"
    expect "$name" "$(cut -d / -f 1 "$scratch/listed" | uniq)"
    expect "" "$(grep -E "^$name/(build|\.git)/" "$scratch/listed" || true)"
    (umask 077 && tar -xf "$scratch/first/$name.tar.gz" -C "$scratch" --no-same-permissions)
    make -C "$scratch/$name" --dry-run BUILD=build NVCC= DPDK= all build/bench >/dev/null
}

test_it_makes_itself_again_without_git() {
    touch "$scratch/$name"/{private.pcap,cli/main.c}
    TZ=JST-9 make_archive -C "$scratch/$name" BUILD=build
    cmp "$scratch"/{first,"$name"/build}/"$name.tar.gz"
}

test_the_debian_changelog_has_this_version() {
    expect "weir ($version)" "$(head -n 1 debian/changelog | cut -d ' ' -f 1,2)"
}

run_tests
