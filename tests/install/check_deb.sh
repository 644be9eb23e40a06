#!/usr/bin/env bash
# Checks the packages that `make deb` left in BUILD, without installing them. It needs DPDK.
. tests/install/support.sh

main=$(realpath "$build/weir_${version}"_*.deb)
dpdk=$(realpath "$build/weir-dpdk_${version}"_*.deb)
root=$scratch/root
lib=$root/usr/lib/$(dpkg-architecture --query DEB_HOST_MULTIARCH)
dpkg-deb --raw-extract "$main" "$root"

test_lintian_has_no_complaint() {
    lintian --allow-root --fail-on error,warning "$main" "$dpdk"
}

test_only_the_module_depends_on_dpdk() {
    [[ $(dpkg-deb --field "$main" Depends) == *libpcap* && $(dpkg-deb --field "$main" Depends) != *rte* ]]
    [[ $(dpkg-deb --field "$dpdk" Depends) == *librte-eal* ]]
    grep -qx 'activate-noawait ldconfig' "$root/DEBIAN/triggers"
}

test_an_example_builds_with_pkg_config_alone() {
    cc "$root/usr/share/doc/weir/examples/fingerprint.c" -o "$scratch/fingerprint" \
        $(PKG_CONFIG_PATH=$lib/pkgconfig pkg-config --define-variable=prefix="$root/usr" --cflags --libs weir)
    [[ $(LD_LIBRARY_PATH=$lib "$scratch/fingerprint" traces/sample.pcap) == "packet "*" fingerprints" ]]
}

test_the_command_runs_and_finds_the_module() {
    cd "$root/usr/share/doc/weir"
    [[ $("$root/usr/bin/weir" dedup -r traces/sample.pcap 2>&1) == "122 packets in"*"11 duplicates"* ]]
    dpkg-deb --extract "$dpdk" "$root"
    LD_LIBRARY_PATH=$lib "$root/usr/bin/weir" dedup -q --eal --no-pci -i dpdk:net_pcap0,rx_pcap=traces/sample.pcap
}

run_tests
