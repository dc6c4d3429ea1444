#!/bin/sh
# The cases needed for an 80% chance to pass a 5-point non-inferiority margin, when two equal
# systems differ on 10% of the cases. The chance is summed over every outcome.
set -eu
cd "$(dirname "$0")/.."
cargo test --quiet --lib cases_needed -- --nocapture
