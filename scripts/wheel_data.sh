#!/usr/bin/env bash
# Puts the Python runtime and the licences into `oloproof.data`, from where `maturin build` adds them to the wheel.
# The runtime is WebAssembly, so one build serves every platform. Argument: a binary of this checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
trial=$(mktemp -d)
trap 'rm -rf "$trial"' EXIT

"$1" init "$trial/project" --lang python >/dev/null
XDG_CACHE_HOME=$trial/cache "$1" check --config "$trial/project/oloproof.yaml" >/dev/null
share=$checkout/oloproof.data/data/share/oloproof
rm -rf "$share" && mkdir -p "$share"
cd "$trial/cache/oloproof/python"
cp --parents ./*/runtime.wasm "$share"
# The runtime holds CPython, whose licence must go with it.
cp "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')/LICENSE.txt" "$share/LICENSE-python.txt"
"$checkout/scripts/notices.py" >"$share/NOTICES.txt"
