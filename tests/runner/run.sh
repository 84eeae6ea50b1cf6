#!/usr/bin/env bash
# Usage: run.sh CHERI_JNI PROGRAM.sandbox
# Checks the output and exit status of `cheri-jni run`.
set -uo pipefail

command=$1
program=$2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder" || exit 1
failed=0

# Usage: expect STATUS GLOB ARGUMENT...
expect() {
  local output status
  output=$("$command" run "${@:3}" 2>&1)
  status=$?
  # shellcheck disable=SC2053  # The expected output is a glob.
  if [[ $status != "$1" || $output != $2 ]]; then
    printf 'FAILED: cheri-jni run %s\nexpected %s: %s\ngot %s: %s\n' "${*:3}" "$1" "$2" "$status" "$output"
    failed=1
  fi
}

expect 0 '\[a b\]\[\]\[read=x\]\[--help\]' "$program" echo 'a b' '' read=x --help
expect 7 '' "$program" return 7
expect 9 flushed "$program" exit 9
expect 0 '' "$program" poke 0
expect 134 'cheri-jni: sandbox "program": 1-byte write at offset -1 of a heap block (4194304 bytes)
    at poke(*program.c:6)
    at main(*program.c:21)*' "$program" poke -1
expect 134 '*passes its limit of 1048576. To allow it, raise memory=.*' memory=1M "$program" poke 0
expect 124 'cheri-jni: sandbox "program": ran for more than 50 ms. To allow it, raise timeout=.*' \
  timeout=50ms "$program" loop

expect 1 '*sandbox "program" may not write made. To allow it, add write=*' "$program" create made
[[ ! -e made ]] || failed=1
expect 0 '' memory=64M,timeout=100s write=. "$program" create made
[[ -e made ]] || failed=1
expect 0 '*' learn=learned.toml "$program" create learned
expect 0 '' policy=learned.toml "$program" create learned

expect 125 'Usage: cheri-jni run*'
expect 0 'Usage: cheri-jni run*' --help
expect 125 'cheri-jni: unknown option -x. See cheri-jni run --help.' -x "$program"
expect 125 'cheri-jni: *colour*' colour=red "$program"
expect 125 'cheri-jni: cannot load absent.sandbox: No such file or directory' absent.sandbox
expect 125 'cheri-jni: cannot load made: it is not a .sandbox file.*' made
exit $failed
