#!/usr/bin/env bash
# Types at an interactive bash that has the completion.
. tests/install/support.sh

completion=$(realpath "$build/completion.bash")
mkdir "$scratch/files"
touch "$scratch"/files/{one.pcap,"two words.pcap"}

# Gives the arguments, one on a line, that weir gets after these keys. ESC * inserts every match.
type_keys() {
    printf '. %q\nweir() { printf "%%s\\n" "$@"; }\n%b\n' "$completion" "$1" |
        (cd "$scratch/files" && HISTFILE= INPUTRC=/dev/null setsid -w bash --norc -i 2>/dev/null)
}
expect_line() { expect "$2" "$(type_keys "$1" | paste -sd '|')"; }

test_commands() {
    expect_line 'weir fi\t' fingerprint
    expect "$({ commands && printf '%s\n' help --help --version; } | sort)" "$(type_keys 'weir \e*' | sort)"
    expect_line 'weir help an\t' 'help|analyze'
}

test_each_command_offers_its_own_options() {
    for command in $(commands); do
        expect "$(options_of "$command" | sort)" "$(type_keys "weir $command --\\e*" | tail -n +2 | sort)"
    done
    expect_line 'weir dedup --inner --ex\t' 'dedup|--inner|--explain'
    expect_line 'weir dedup -r one.pcap --wi\t' 'dedup|-r|one.pcap|--window'
}

test_choices() {
    expect_line 'weir dedup --backend \e*' 'dedup|--backend|auto|cpu|cuda|hybrid'
    expect_line 'weir dedup --backend=h\t' 'dedup|--backend=hybrid'
    expect_line 'weir dedup --format=\t' 'dedup|--format=pcap'
    expect_line 'weir fingerprint --format b\t' 'fingerprint|--format|binary'
    expect_line 'weir generate --sizes i\t' 'generate|--sizes|imix'
    expect_line 'weir run --stages dedup,\t' 'run|--stages|dedup,fingerprint'
}

test_files() {
    expect_line 'weir dedup -r t\t' 'dedup|-r|two words.pcap'
    expect_line 'weir dedup --write=o\t' 'dedup|--write=one.pcap'
    expect_line 'weir dedup -r one.pcap t\t' 'dedup|-r|one.pcap|two words.pcap'
}

test_interfaces_and_users() {
    type_keys 'weir replay --tx l\e*' | grep -x lo >/dev/null
    type_keys 'weir dedup -i a\e*' | grep -x any >/dev/null
    type_keys 'weir dedup --user r\e*' | grep -x root >/dev/null
}

test_other_values_are_left_alone() {
    expect_line 'weir dedup --window o\t' 'dedup|--window|o'
    expect_line 'weir dedup -i dpdk:\t' 'dedup|-i|dpdk:'
    expect_line 'weir nonsense --\t' 'nonsense|--'
}

run_tests
