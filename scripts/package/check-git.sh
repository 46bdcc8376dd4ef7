#!/usr/bin/env bash
# Installs from a git URL, which builds everything from source, and trains.
source "$(dirname "$0")/sandbox.sh"

copy_source
cd "$sandbox/source"
git init -q
git add -A
git -c user.name=check -c user.email=check@example.invalid commit -qm 'The working tree'

# This checks the packaging and not the speed, so the compiler need not optimise.
CFLAGS=-O0 CXXFLAGS=-O0 HUSHGRAD_CUDA=0 install_in_empty_project "git+file://$sandbox/source"
train_both_ways
echo 'Installing from git works.'
