#!/usr/bin/env bash
# The man pages, as `make install` leaves them.
. tests/install/support.sh
require mandoc

make -s BUILD="$build" DESTDIR="$scratch" PREFIX=/usr install
pages=$scratch/usr/share/man

text_of() { mandoc -Tascii -Owidth=200 "$@" | sed 's/.\x08//g'; }

test_the_pages_are_clean() {
    mandoc -Tlint -Wstyle "$pages"/man*/*
    expect "" "$(grep -E '@[A-Z]+@' "$pages"/man*/* || true)"
}

test_each_command_has_a_page_with_its_options() {
    for command in $(commands); do
        text_of "$pages/man1/weir-$command.1" >"$scratch/page"
        expect "$(printf '%s\n' NAME SYNOPSIS DESCRIPTION OPTIONS 'EXIT STATUS' FILES EXAMPLES 'SEE ALSO')" \
            "$(grep -x '[A-Z][A-Z ]*' "$scratch/page")"
        expect "$(options_of "$command")" \
            "$(sed -n '/^OPTIONS/,/^EXIT/s/^       \(-., \)\?\(--[a-z0-9-]*\).*/\2/p' "$scratch/page")"
        grep -qF "weir\\-$command (1)" "$pages/man1/weir.1"
    done
}

test_the_options_that_a_page_names_exist() {
    for command in $(commands | grep -vx devices); do # that page names other commands' options
        expect "" "$(text_of "$pages/man1/weir-$command.1" | grep -Eo -e '--[a-z][a-z0-9-]*' |
            grep -vxF -f <(options_of "$command") || true)"
    done
}

test_the_files_that_they_name_are_installed() {
    text_of "$pages"/man*/* | grep -Eo '/usr/[^ ]*' | sort -u >"$scratch/named"
    grep -q traces/sample.pcap "$scratch/named"
    (cd "$scratch" && sed 's/^/./' named | xargs ls -d >/dev/null)
}

run_tests
