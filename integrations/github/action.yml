name: podpack check
description: Says what a pull request's Kubernetes manifests add to the cluster's cost, and fails if that is too much.
inputs:
  manifests:
    description: Files, folders, kustomizations or charts in the repository, one to a line.
    required: true
  context:
    description: Further input that is the same on both sides, such as NodePools, DaemonSets and a catalog; one to a line.
    default: ""
  cluster:
    description: A dump of the cluster. With it, the manifests are laid over the dump and not over their old version.
    default: ""
  base:
    description: The commit before the change. The default suits the merge commit that a pull request checks out.
    default: HEAD^1
  max-increase:
    description: The most that the change may add, in dollars a month.
    default: ""
  flags:
    description: Further flags of `podpack check`, one word to a line, such as `--discount=15`.
    default: ""
  token:
    description: The token of the bot that comments. If it is empty, the result is only in the job's summary.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
  - shell: bash
    run: '"$GITHUB_ACTION_PATH/check.sh"'
    # Inputs reach the script as variables, so that none is ever read as code.
    env:
      INPUT_MANIFESTS: ${{ inputs.manifests }}
      INPUT_CONTEXT: ${{ inputs.context }}
      INPUT_CLUSTER: ${{ inputs.cluster }}
      INPUT_BASE: ${{ inputs.base }}
      INPUT_MAX_INCREASE: ${{ inputs.max-increase }}
      INPUT_FLAGS: ${{ inputs.flags }}
      INPUT_TOKEN: ${{ inputs.token }}
      PULL_REQUEST: ${{ github.event.pull_request.number }}
