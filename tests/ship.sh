#!/usr/bin/env bash
# Install the last commit as its users do, from a wheel and from git, each into a new environment outside the checkout.
# The demo must run there without torch, and train once the train extra is added.
set -euo pipefail

checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
commit=$(git -C "$checkout" rev-parse HEAD)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

# The pins choose versions, and add no package. Without compiling, only what the demo imports is compiled.
install() {
  "$1/bin/python" -m pip install --quiet --no-compile --constraint source/constraints.txt "$2"
}

try() {
  local name=$1 origin=$2
  install "$name" "busdata @ $origin"
  "$name/bin/python" -c 'import importlib.util, sys; sys.exit(importlib.util.find_spec("torch") and "torch came along")'
  "$name/bin/busdata" demo --out "$name-audit"
  test -s "$name-audit/manifests/report.html"

  install "$name" "busdata[train] @ $origin"
  "$name/bin/python" -m pip check
  "$name/bin/busdata" demo --out "$name-training"
  for model in ratnet text-guided; do
    test -s "$name-training/runs/$model/best.safetensors"
  done
  rm -rf "$name"
  echo "The installation from $name works."
}

git clone --quiet "$checkout" source
git -C source checkout --quiet "$commit"

"${PYTHON:-python3}" -m venv wheel
wheel/bin/python -m pip wheel --quiet --no-deps --wheel-dir dist ./source
try wheel "file://$(echo "$scratch"/dist/*.whl)"

"${PYTHON:-python3}" -m venv git
try git "git+file://localhost$scratch/source@$commit" # after a name, older pips refuse a URL without a host
