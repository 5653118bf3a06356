# Save as .github/workflows/quiet-rules.yml, put in the action's OWNER and COMMIT, and set the SMTP values below.
# In the repository's Actions settings, allow workflows to create pull requests.
# A pull request that Actions opens starts no workflow, so comment /review on it.
name: Quiet rules
on:
  # Twice a week, because the record of sent mail is in a cache, which lapses after seven days without use.
  schedule:
    - cron: 17 6 * * 1,4
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
concurrency: quiet-rules
jobs:
  archive:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/reviewlab@COMMIT
        with:
          install-only: true
      - uses: actions/checkout@v7
      - uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/review-state
          key: quiet-rules-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: quiet-rules-
      - name: Archive
        shell: bash
        env:
          GITHUB_TOKEN: ${{ github.token }}
          CODE_REVIEW_STATE_DIR: ${{ runner.temp }}/review-state
          SMTP_URL: ${{ vars.SMTP_URL }}
          SMTP_FROM: ${{ vars.SMTP_FROM }}
          SMTP_USER: ${{ secrets.SMTP_USER }}
          SMTP_PASSWORD: ${{ secrets.SMTP_PASSWORD }}
        # For an owner that is a handle, add --mail-to @HANDLE=ADDRESS.
        run: review rules archive --forge github 2>&1 > "$RUNNER_TEMP/quiet.patch" | tee "$RUNNER_TEMP/quiet.log"
      - uses: actions/cache/save@v6
        if: ${{ !cancelled() }}
        with:
          path: ${{ runner.temp }}/review-state
          key: quiet-rules-${{ github.run_id }}-${{ github.run_attempt }}
      # Also after a mail has failed. The same patch is proposed only once, so a closed request stays closed.
      - name: Propose
        if: ${{ !cancelled() }}
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          [ -s "$RUNNER_TEMP/quiet.patch" ] || exit 0
          branch="quiet-rules-$(git patch-id --stable < "$RUNNER_TEMP/quiet.patch" | cut -c1-12)"
          earlier="$(gh pr list --head "$branch" --state all --json number --jq length)"
          [ "$earlier" = 0 ] || exit 0
          git apply --index "$RUNNER_TEMP/quiet.patch"
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit -m 'Archive quiet review rules'
          git push --force origin "HEAD:refs/heads/$branch"
          {
            printf 'These rules seldom find anything. To keep one, set "archived: false" on it.\n\n'
            sed -n 's/^Archive /    /p' "$RUNNER_TEMP/quiet.log"
          } | gh pr create --head "$branch" --title 'Archive quiet review rules' --body-file -
