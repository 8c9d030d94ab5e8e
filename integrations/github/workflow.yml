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
        # Where you keep the Linux binary, and its checksum.
        PODPACK_URL: ${{ vars.PODPACK_URL }}
        PODPACK_SHA256: ${{ vars.PODPACK_SHA256 }}
      run: |
        curl --fail --silent --show-error --location --create-dirs --output "$RUNNER_TEMP/bin/podpack" "$PODPACK_URL"
        echo "$PODPACK_SHA256  $RUNNER_TEMP/bin/podpack" | sha256sum --check
        chmod +x "$RUNNER_TEMP/bin/podpack"
        echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
    - uses: ./.github/actions/podpack
      with:
        manifests: manifests
        context: |
          cluster/nodepools.yaml
          cluster/daemonsets.yaml
        max-increase: 500
