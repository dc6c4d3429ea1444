# Runs a suite on four machines and gates the whole. Copy it to .github/workflows, and fill in `env`.
name: oloproof in shards

on:
  pull_request:

permissions:
  contents: read

env:
  # The git address of oloproof, and the commit or tag to install.
  OLOPROOF_GIT: ""
  OLOPROOF_REV: ""
  # Shards hand over every answer and log as artifacts, which anyone can download from a public
  # repository. Write "true" if that is acceptable.
  ANSWERS_MAY_BE_PUBLIC: "false"

jobs:
  install:
    runs-on: ubuntu-latest
    outputs:
      since: ${{ steps.clock.outputs.now }}
    steps:
      # A shard that fails early hands over the store of an earlier run, which must not be merged.
      - id: clock
        run: echo "now=$(date -u +%Y-%m-%dT%H:%M:%SZ)" >>"$GITHUB_OUTPUT"
      - if: ${{ !github.event.repository.private && env.ANSWERS_MAY_BE_PUBLIC != 'true' }}
        run: |
          echo "This repository is public, so the answers would be too. See ANSWERS_MAY_BE_PUBLIC." >&2
          exit 2
      - id: tool
        uses: actions/cache@v5
        with:
          path: ~/.cargo/bin/oloproof
          key: oloproof-tool-${{ runner.os }}-${{ env.OLOPROOF_REV }}
      - if: steps.tool.outputs.cache-hit != 'true'
        run: cargo install --locked oloproof --git "${OLOPROOF_GIT:?}" --rev "${OLOPROOF_REV:?}"

  shard:
    needs: install
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        index: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache/restore@v5
        with:
          path: ~/.cargo/bin/oloproof
          key: oloproof-tool-${{ runner.os }}-${{ env.OLOPROOF_REV }}
          fail-on-cache-miss: true
      - id: results
        uses: actions/cache/restore@v5
        with:
          path: results
          key: oloproof-shard-${{ matrix.index }}-of-${{ strategy.job-total }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: oloproof-shard-${{ matrix.index }}-of-${{ strategy.job-total }}-
      # For a project that uses the network, add OLOPROOF_TRUST here and below, and its secrets here.
      - env:
          OLOPROOF_HOME: results
          SHARD: ${{ matrix.index }}/${{ strategy.job-total }}
          AGAIN: ${{ github.run_attempt > 1 && '--resume' || '' }}
        run: oloproof run --shard "$SHARD" --fresh-service ${AGAIN:+"$AGAIN"}
      # A shard that spent its budget goes on from here when the job is run again.
      - uses: actions/cache/save@v5
        if: always() && steps.results.outcome == 'success'
        with:
          path: results
          key: ${{ steps.results.outputs.cache-primary-key }}
      # It holds the cases and the answers in full.
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: shard-${{ matrix.index }}
          path: results/shards
          overwrite: true
          retention-days: 1

  gate:
    needs: [install, shard]
    # The cases of a shard that failed count as missing.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache/restore@v5
        with:
          path: ~/.cargo/bin/oloproof
          key: oloproof-tool-${{ runner.os }}-${{ env.OLOPROOF_REV }}
          fail-on-cache-miss: true
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
      - env:
          SINCE: ${{ needs.install.outputs.since }}
        run: oloproof merge "$RUNNER_TEMP/shards" --since "$SINCE" --summary markdown >>"$GITHUB_STEP_SUMMARY"
