#!/usr/bin/env bash
# The GitHub Action: runs `podpack check` on what a pull request changes, and keeps one comment up to date with the result.
# It exits as podpack does. action.yml describes the variables.
set -euo pipefail

fail() {
    echo "error: $*" >&2
    exit 2
}

# Prints the lines of its argument that are not blank, trimmed.
lines() {
    sed -e 's/^[[:space:]]*//' -e 's/[[:space:]]*$//' -e '/^$/d' <<<"$1"
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

git rev-parse --quiet --verify --end-of-options "$INPUT_BASE^{commit}" >"$work/base" ||
    fail "the checkout lacks the commit $INPUT_BASE; give actions/checkout 'fetch-depth: 2'"
# The whole tree, since a kustomization or a chart may refer to any part of it.
GIT_INDEX_FILE=$work/index git read-tree "$(<"$work/base")"
GIT_INDEX_FILE=$work/index git checkout-index --all --prefix="$work/before/"

# A base that starts empty is still a base.
echo '{"apiVersion": "v1", "kind": "List", "items": []}' >"$work/nothing.json"
flags=(--output=markdown "--filename=${INPUT_CLUSTER:-$work/nothing.json}")
while read -r path; do
    old=$work/before/$path
    [ -e "$path" ] || [ -e "$old" ] || fail "$path is neither in the pull request nor in its base"
    [ ! -e "$path" ] || flags+=("--change=$path")
    [ ! -e "$old" ] || flags+=("--delete=$old")
    [ ! -e "$old" ] || [ -n "$INPUT_CLUSTER" ] || flags+=("--filename=$old")
done < <(lines "$INPUT_MANIFESTS")
while read -r path; do flags+=("--filename=$path"); done < <(lines "$INPUT_CONTEXT")
while read -r word; do flags+=("$word"); done < <(lines "$INPUT_FLAGS")
[ -z "$INPUT_MAX_INCREASE" ] || flags+=("--max-increase=$INPUT_MAX_INCREASE")

# Warnings quote the manifests, and the runner must not take those words for commands of its own.
pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
echo "::stop-commands::$pause"
status=0
{ env -u INPUT_TOKEN podpack check "${flags[@]}" >"$work/result.md"; } 2>&1 || status=$?
echo "::$pause::"
[ -s "$work/result.md" ] || exit "$((status ? status : 2))"
cat "$work/result.md" >>"$GITHUB_STEP_SUMMARY"

# api METHOD PATH [CURL-FLAG...]. The token is kept off the command line.
api() {
    curl --silent --show-error --fail --max-time 60 --request "$1" \
        --header @<(echo "Authorization: Bearer $INPUT_TOKEN") --header 'Accept: application/vnd.github+json' \
        "${@:3}" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues/$2"
}

comment() {
    local marker page id
    # One comment for each set of manifests, so that a workflow can check several.
    marker="<!-- podpack check $(cksum <<<"$INPUT_MANIFESTS" | cut -d' ' -f1) -->"
    jq --raw-input --slurp --arg marker "$marker" '{body: ($marker + "\n" + .)}' "$work/result.md" >"$work/comment.json"
    local body=(--header 'Content-Type: application/json' --data-binary "@$work/comment.json" --output /dev/null)
    for ((page = 1; ; page++)); do
        api GET "$PULL_REQUEST/comments?per_page=100&page=$page" >"$work/page.json" || return
        id=$(jq --arg marker "$marker" \
            'first(.[] | select(.user.type == "Bot" and (.body | startswith($marker))) | .id)' "$work/page.json") || return
        if [ -n "$id" ]; then
            api PATCH "comments/$id" "${body[@]}"
            return
        fi
        [ "$(jq length "$work/page.json")" -ge 100 ] || break
    done
    api POST "$PULL_REQUEST/comments" "${body[@]}"
}

if [ -n "$INPUT_TOKEN" ] && [ -n "$PULL_REQUEST" ]; then
    comment || echo "::warning::The result is in the job's summary only. A comment needs 'pull-requests: write', which a fork's pull request lacks."
fi
exit "$status"
