#!/usr/bin/env bash
# Packs the archive for GPU machines, and runs it elsewhere over the stand-in, in a bare environment.
set -euo pipefail
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT

"$(dirname "$0")/pack.sh" "$place/archive.tar.xz"
tar -C "$place" -xf "$place/archive.tar.xz"
env -i PATH=/usr/bin:/bin "$place/hushgrad-gpu/run.sh" --stand-in
