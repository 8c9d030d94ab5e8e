# Copy this to .github/workflows/, and action.yml and check.sh to .github/actions/podpack/.
name: Cost
on:
  pull_request:
    paths: [manifests/**]
permissions:
  contents: read
  pull-requests: write
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
    - uses: actions/checkout@v5
      with:
        fetch-depth: 2
    - name: Install podpack
      env:
        # Where you keep the archive that scripts/release makes, and its checksum.
        PODPACK_URL: ${{ vars.PODPACK_URL }}
        PODPACK_SHA256: ${{ vars.PODPACK_SHA256 }}
      run: |
        curl --fail --silent --show-error --location --output "$RUNNER_TEMP/podpack.tar.gz" "$PODPACK_URL"
        echo "$PODPACK_SHA256  $RUNNER_TEMP/podpack.tar.gz" | sha256sum --check
        mkdir "$RUNNER_TEMP/bin"
        tar -xzf "$RUNNER_TEMP/podpack.tar.gz" -C "$RUNNER_TEMP/bin" podpack
        echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
    - uses: ./.github/actions/podpack
      with:
        manifests: manifests
        context: |
          cluster/nodepools.yaml
          cluster/daemonsets.yaml
        max-increase: 500
