# Sourced by the package checks. They work on a copy, so the checkout is only read.
set -euo pipefail
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
sandbox=$(mktemp -d)
trap 'rm -rf "$sandbox"' EXIT
export npm_config_audit=false npm_config_fund=false npm_config_prefer_offline=true
export npm_config_loglevel=error

# Copies the files that git does not ignore to $sandbox/source.
copy_source() {
  mkdir "$sandbox/source"
  git -C "$checkout" ls-files -z --cached --others --exclude-standard |
    tar -C "$checkout" --null --ignore-failed-read -cT - | tar -C "$sandbox/source" -x
}

# Installs $1 in an empty project, and enters it. The ledger's optional driver is left out.
install_in_empty_project() {
  mkdir "$sandbox/project"
  cd "$sandbox/project"
  echo '{ "private": true }' >package.json
  npm install --omit=optional "$1"
}

# Trains a model with the installed library, and another with the installed command.
train_both_ways() {
  cp "$checkout"/scripts/package/consumer.mjs "$checkout"/test/cli/fixtures/{visits.csv,schema-v1.json} .
  node consumer.mjs
  npx --no hushgrad train visits.csv --schema schema-v1.json --epsilon 3 --delta 1e-5 --out model
  npx --no hushgrad verify model/report.json
  [[ $(npx --no hushgrad predict model visits.csv | wc -l) == $(wc -l <visits.csv) ]]
}
