#!/bin/sh
# Records what this machine's GPU answers, as NAME.LABEL.txt beside each program. It needs CUDA 13's nvcc.
set -eu
label=${1:?usage: record.sh LABEL, such as h100}
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
for source in *.cu; do
    # shellcheck disable=SC2046 # the flags are separate words
    nvcc -std=c++17 -arch=native -w -o "$scratch/probe" "$source" $(sed -n 's|^//@ flags:||p' "$source")
    # The descriptions of errors are NVIDIA's text, and are not kept.
    "$scratch/probe" | grep -v '^error [0-9]*/[a-z]* string: ' > "${source%.cu}.$label.txt"
done
