# Save as .github/workflows/review.yml, put in the action's OWNER and COMMIT, and add the secret DEEPSEEK_API_KEY.
# To gate merges, require the commit status "review". Never require the job: a skipped job counts as passed.
name: Review
on:
  # It runs this file as the default branch has it, with secrets, for forks too. That is safe because nothing here
  # checks out or runs the request's code: add no step that does.
  # A public repository must allow this event in its Actions policies, or else use pull_request in its place.
  # Then a fork's request starts no job until someone comments /review.
  pull_request_target:
    types: [opened, synchronize, reopened, edited]
  issue_comment:
    types: [created]
  pull_request_review_comment:
    types: [created]
permissions:
  contents: write # to resolve threads
  pull-requests: write
  statuses: write
jobs:
  follow:
    # A push, a new target branch or a command, in a run that has the secrets.
    if: >-
      (github.event.pull_request || github.event.issue.pull_request)
      && (github.event.action != 'edited' || github.event.changes.base)
      && (!github.event.comment || contains(github.event.comment.body, '/review'))
      && (github.event_name == 'pull_request_target' || github.event_name == 'issue_comment'
      || github.event.pull_request.head.repo.full_name == github.repository)
    # Set on the job, so that a skipped one takes nobody's place. A run does all that is due on the request, so one
    # that replaces a waiting run loses nothing.
    concurrency:
      group: review-${{ github.event.pull_request.number || github.event.issue.number }}
      cancel-in-progress: false
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/reviewlab@COMMIT
        with:
          model: deepseek/deepseek-flash
          fail-on: high
        env:
          DEEPSEEK_API_KEY: ${{ secrets.DEEPSEEK_API_KEY }}
