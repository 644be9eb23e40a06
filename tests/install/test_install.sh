#!/usr/bin/env bash
# Installs what BUILD holds into a scratch folder, and uses it as another project would.
. tests/install/support.sh
cc=${EXAMPLE_CC:-cc}

[ -z "${EMULATOR-}" ] || skip_all "it builds with this machine's own compilers and pkg-config files"
require pkg-config c++

root=$scratch/root
prefix=$root/opt/weir
soname=libweir.so.${version%%.*}
module=libweir-dpdk.so.$version
dpdk=$(sed -n 's/^DPDK = *//p' "$build/settings.mk")
nvcc=$(sed -n 's/^NVCC = *//p' "$build/settings.mk")

make_in_root() { make -s BUILD="$build" DESTDIR="$root" "$@"; }
weir_flags() { PKG_CONFIG_PATH=$prefix/lib64/pkgconfig pkg-config --define-variable=prefix="$prefix" "$@" weir; }
list_files() { (cd "$1" && find . -type l -printf '%P -> %l\n' -o -type f -printf '%P %m\n' | sort); }

expected_files() {
    local lib=$1
    echo "bin/weir 755"
    printf '%s 644\n' include/weir/*.h "$lib"/{libweir.a,libweir.so."$version",pkgconfig/weir.pc}
    [ -z "$dpdk" ] || echo "$lib/$module 644"
    printf 'share/doc/weir/%s 644\n' README.md CHANGELOG.md LICENSE traces/sample.pcap {docs,examples,configs}/*
    printf 'share/man/man1/%s.1 644\n' weir $(commands | sed 's/^/weir-/')
    printf 'share/%s 644\n' man/man3/libweir.3 bash-completion/completions/weir
    echo "share/doc/weir/include/weir -> ../../../../include/weir"
    echo "$lib/libweir.so -> $soname"
    echo "$lib/$soname -> libweir.so.$version"
}

test_install_builds_nothing_in_another_environment() {
    touch "$scratch/start"
    (umask 077 && NVCC=/missing/nvcc CFLAGS=-O0 make_in_root install)
    expect "" "$(find "$build/obj" "$build/settings.mk" -newer "$scratch/start")"
    expect "$(expected_files lib | sort)" "$(list_files "$root/usr/local")"
}

test_uninstall_leaves_no_file() {
    make_in_root uninstall
    expect "" "$(list_files "$root")"
    expect "" "$(find "$root" -name weir)"
}

test_prefix_and_libdir_are_followed() {
    make_in_root install PREFIX=/opt/weir LIBDIR=/opt/weir/lib64
    expect "$(expected_files lib64 | sort)" "$(list_files "$prefix")"
    expect "prefix=/opt/weir" "$(grep ^prefix= "$prefix/lib64/pkgconfig/weir.pc")"
    expect "$version" "$(weir_flags --modversion)"
    expect "$soname" "$(objdump -p "$prefix/lib64/libweir.so" | awk '$1 == "SONAME" { print $2 }')"
    "$prefix/bin/weir" dedup -q --backend cpu -r traces/sample.pcap
}

test_the_version_lists_what_was_built() {
    "$prefix/bin/weir" --version >"$scratch/version"
    expect "weir $version" "$(head -n 1 "$scratch/version")"
    grep -Eqx "cuda +$([ -n "$nvcc" ] && echo 'runtime [0-9.]+, for sm_[0-9]+.*' || echo no)" "$scratch/version"
    grep -Eqx "dpdk +$([ -n "$dpdk" ] && echo "$(pkg-config --modversion $dpdk),.*" || echo no)" "$scratch/version"
    grep -Eqx "cpu kernels +scalar$([ "$(uname -m)" != x86_64 ] || echo ', avx2, avx512')" "$scratch/version"
    grep -Eq "^libpcap +$(pkg-config --modversion libpcap)" "$scratch/version"
    grep -Eq "^compression .*zstd $(pkg-config --modversion libzstd)," "$scratch/version"
    expect "" "$(LD_DEBUG=libs "$prefix/bin/weir" --version 2>&1 | grep -E 'libcuda|libweir-dpdk' || true)"
}

defined_names() { nm --extern-only --defined-only "$@" | awk 'NF == 3 && $2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort; }

test_only_declared_functions_are_exported() {
    $cc -E $(weir_flags --cflags) "$prefix/include/weir/weir.h" | grep -Po '\bweir_\w+(?=\()' | sort -u >"$scratch/declared"
    defined_names --dynamic "$prefix/lib64/libweir.so" >"$scratch/exported"
    grep -qx weir_engine_create "$scratch/exported"
    expect "" "$(comm -13 "$scratch/declared" "$scratch/exported")"
    expect "$(cat "$scratch/exported")" "$(defined_names "$prefix/lib64/libweir.a")"
}

test_each_header_stands_alone_in_c_and_cxx() {
    local strict="-Wall -Wextra -Wconversion -Werror -pedantic-errors -fsyntax-only $(weir_flags --cflags)"
    for header in "$prefix"/include/weir/*.h; do
        local needs=
        if [[ $header == */dpdk.h ]]; then
            [ -n "$dpdk" ] || continue
            needs="-D_GNU_SOURCE $(pkg-config --cflags $dpdk | sed 's/-I/-isystem /g')"
        elif [[ $header == */cuda.h ]]; then
            [ -n "$nvcc" ] || continue
            needs="-isystem $(dirname "$(realpath "${nvcc%% *}")")/../include"
        fi
        echo "#include <weir/${header##*/}>" >"$scratch/header.c"
        $cc -std=c11 $strict $needs "$scratch/header.c"
        c++ -std=c++11 -x c++ $strict $needs "$scratch/header.c"
    done
}

test_every_function_links_from_cxx() {
    {
        echo '#include <weir/weir.h>'
        defined_names "$prefix/lib64/libweir.a" | sed 's/.*/auto *use_& = \&&;/'
    } >"$scratch/all.cpp"
    c++ -shared -fPIC $(weir_flags --cflags) "$scratch/all.cpp" -o "$scratch/all.so"
    expect "" "$(nm --undefined-only "$scratch/all.so" | grep '_Z.*weir_' || true)"
}

# Takes more options for the compiler.
check_that_dpdk_loads() {
    [ -n "$dpdk" ] || return 0
    $cc tests/install/open_port.c $(weir_flags --cflags --libs) "$@" -o "$scratch/open_port"
    "$scratch/open_port"
}

# Takes options for pkg-config.
build_and_check_examples() {
    for example in "$prefix"/share/doc/weir/examples/*.c; do
        local needs=libpcap
        [[ $example != */dpdk* ]] || needs=$dpdk
        [ -n "$needs" ] || continue
        $cc "$example" $(weir_flags --cflags --libs "$@") $(pkg-config --cflags --libs $needs) \
            -o "$scratch/$(basename "$example" .c)"
    done
    $cc -x c examples/search.cu $(weir_flags --cflags --libs "$@") -o "$scratch/search"
    LD_LIBRARY_PATH=$prefix/lib64 tests/install/check_examples.sh "$scratch" "$prefix/bin/weir"
}

test_the_examples_work_with_the_shared_library() {
    build_and_check_examples
    objdump -p "$scratch/fingerprint" | grep "NEEDED *$soname" >/dev/null
    check_that_dpdk_loads -Wl,-rpath,"$prefix/lib64"
}

# Its launcher runs only where there is a GPU. A sanitizer's library cannot be linked by nvcc.
test_a_cuda_stage_builds_with_pkg_config_alone() {
    [[ -n $nvcc && $cc != *-fsanitize* ]] || return 0
    $nvcc examples/search.cu $(weir_flags --cflags --libs) -o "$scratch/search"
    LD_LIBRARY_PATH=$prefix/lib64 tests/install/check_search.sh "$scratch/search" "$prefix/bin/weir" cuda hybrid
}

test_the_examples_work_with_the_static_library() {
    rm "$prefix"/lib64/libweir.so*
    build_and_check_examples --static
    check_that_dpdk_loads $(weir_flags --libs --static)
}

test_the_command_finds_the_dpdk_module() {
    [ -n "$dpdk" ] || return 0
    "$prefix/bin/weir" dedup -q --backend cpu --eal --no-pci -i dpdk:net_pcap0,rx_pcap=traces/sample.pcap
}

run_tests
