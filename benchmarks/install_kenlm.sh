#!/usr/bin/env bash
# Install KenLM's module for a Python. The C++ that it ships is for Python 3.12 at most, so Cython
# writes that again.
set -euo pipefail
python=${1:-python3}
"$python" -c "import kenlm" 2>/dev/null && exit
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT
"$python" -m pip install -q cython
"$python" -m pip download -q --no-deps --no-binary kenlm -d "$source" kenlm
tar -xf "$source"/kenlm-*.tar.gz -C "$source" --strip-components 1
"$python" -m cython --cplus "$source/python/kenlm.pyx"
"$python" -m pip install -q "$source"
