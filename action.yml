name: reviewlab
description: Review a pull request, follow its pushes and comments, and set the commit status "review".
branding: { icon: eye, color: blue }

inputs:
  model:
    description: PROVIDER/NAME. Give its key in the step's env, such as DEEPSEEK_API_KEY.
  fail-on:
    description: The severity that fails the status (blocker, high, medium or low). Unset, the policy's min_severity.
  forks:
    description: With "always", a fork's commit is reviewed without waiting for a /review comment.
  args:
    description: More arguments of "review follow", one on each line. A path must be absolute.
  token:
    description: It needs write access to contents (to resolve threads), pull requests and statuses.
    default: ${{ github.token }}
  install-only:
    description: With "true", only put the command "review" on the PATH.
    default: "false"

outputs:
  result:
    description: The path of the result, as JSON, for "review post".
    value: ${{ steps.follow.outputs.result }}

runs:
  using: composite
  steps:
    - uses: actions/setup-node@v7
      with:
        node-version: 24
        package-manager-cache: false

    # From the lock file and with no dependency's script, so npm 12 has nothing to refuse.
    - name: Install
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        node tools/install.mjs
        node tools/build.mjs
        bin="$RUNNER_TEMP/reviewlab-bin"
        mkdir -p "$bin"
        printf '#!/usr/bin/env bash\nexec %q %q "$@"\n' "$(command -v node)" "$PWD/dist/review.js" > "$bin/review"
        chmod +x "$bin/review"
        echo "$bin" >> "$GITHUB_PATH"

    # Outside the workspace, so that nothing in a checkout has a say. Inputs reach the shell only as variables.
    - name: Follow
      id: follow
      if: inputs.install-only != 'true'
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_FORKS: ${{ inputs.forks }}
        INPUT_ARGS: ${{ inputs.args }}
      run: |
        result="$RUNNER_TEMP/review-result.json"
        echo "result=$result" >> "$GITHUB_OUTPUT"
        args=(${INPUT_MODEL:+"--model=$INPUT_MODEL"} ${INPUT_FAIL_ON:+"--fail-on=$INPUT_FAIL_ON"} ${INPUT_FORKS:+"--forks=$INPUT_FORKS"})
        while read -r arg; do args+=(${arg:+"$arg"}); done <<< "$INPUT_ARGS"
        review follow "${args[@]}" --format json --output "$result"
