# Sourced by the checks in this folder. What they install goes in $tools, outside the repository.
tools=${HUSHGRAD_TOOLS:-${TMPDIR:-/tmp}/hushgrad-tools}

skip() {
  echo "SKIPPED: $*"
  exit 0
}

# from_conda NAME SPEC...: installs the packages in $tools/NAME, unless they are there.
from_conda() {
  local prefix=$tools/$1
  shift
  [[ -e $prefix/installed ]] && return
  command -v micromamba >/dev/null || skip "this check needs micromamba, to install $*."
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@" >&2
  touch "$prefix/installed"
}
