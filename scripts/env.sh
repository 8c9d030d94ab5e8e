# shellcheck shell=bash
# Sourced by the other scripts: stops at the first failure, and puts what scripts/setup installs on PATH.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TOOLS=$ROOT/target/tools
export CARGO_TARGET_DIR=$ROOT/target
export PATH=$ROOT/target/release:$TOOLS/kubernetes/bin:$TOOLS/krew/bin:$TOOLS/go/bin:$TOOLS/actionlint/bin:$TOOLS/python/bin:$TOOLS/node/node_modules/.bin:${CARGO_HOME:-$HOME/.cargo}/bin:$PATH

# Prints the folder of each Go module.
go_modules() {
    find "$ROOT" -path "$ROOT/target" -prune -o -name go.mod -exec dirname {} \; | sort
}

step() {
    echo "==> [${SECONDS}s] $*" >&2
}
