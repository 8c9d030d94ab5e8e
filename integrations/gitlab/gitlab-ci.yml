# A job for .gitlab-ci.yml that says what a merge request's manifests cost, and fails if that is too much.
#
# Set PODPACK_URL and PODPACK_SHA256 to where you keep the archive that scripts/release makes, and its checksum. For a
# note on the merge request, also set PODPACK_TOKEN to a masked access token with the scope `api`.
podpack-check:
  image: buildpack-deps:trixie-scm
  rules:
  - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    changes: [manifests/**/*]
  variables:
    MANIFESTS: manifests
    # NodePools, DaemonSets and a catalog.
    CONTEXT: cluster
    MAX_INCREASE: "500"
  before_script:
  - curl --fail --silent --show-error --location --output /tmp/podpack.tar.gz "$PODPACK_URL"
  - echo "$PODPACK_SHA256  /tmp/podpack.tar.gz" | sha256sum --check
  - tar -xzf /tmp/podpack.tar.gz -C /usr/local/bin podpack
  - git fetch --quiet --depth=1 origin "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
  script:
  - |
    before=$(mktemp -d)
    git archive "$CI_MERGE_REQUEST_DIFF_BASE_SHA" | tar -x -C "$before"
    status=0
    podpack check -f "$before/$MANIFESTS" -f "$CONTEXT" --delete "$before/$MANIFESTS" --change "$MANIFESTS" \
      --max-increase "$MAX_INCREASE" -o markdown >cost.md || status=$?
    cat cost.md
    if [ -n "${PODPACK_TOKEN:-}" ] && [ -s cost.md ]; then
      echo "PRIVATE-TOKEN: $PODPACK_TOKEN" |
        curl --fail --silent --show-error --output /dev/null --header @- --data-urlencode body@cost.md \
          "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
    fi
    exit "$status"
  artifacts:
    when: always
    expose_as: Cost
    paths: [cost.md]
