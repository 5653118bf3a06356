# Add to .gitlab-ci.yml, and set these CI/CD variables:
#   REVIEWLAB_URL, REVIEWLAB_COMMIT   the git URL of reviewlab, and the full id of the commit to run
#   DEEPSEEK_API_KEY                  masked
#   GITLAB_TOKEN                      masked: a project access token with the api scope and the Developer role
.reviewlab:
  image: node:24
  # From the lock file and with no dependency's script, so npm 12 has nothing to refuse.
  before_script:
    - tool="$(mktemp -d)"
    - git init -q "$tool"
    - git -C "$tool" fetch -q --depth 1 "${REVIEWLAB_URL:?}" "${REVIEWLAB_COMMIT:?}"
    - git -C "$tool" checkout -q FETCH_HEAD
    - (cd "$tool" && node tools/install.mjs && node tools/build.mjs)
    - review() { node "$tool/dist/review.js" "$@"; }

# A comment starts no pipeline: after /review, run this job again.
# Never run a fork's pipeline in your project, as it would get your variables. Comment /review, then start a pipeline
# on your default branch with the variable REVIEW_MR set to the request's number.
follow:
  extends: .reviewlab
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $REVIEW_MR
  resource_group: review-$CI_MERGE_REQUEST_IID$REVIEW_MR
  variables:
    GIT_STRATEGY: none
  script:
    - cd "$(mktemp -d)"
    - review follow ${REVIEW_MR:+"--pr=$REVIEW_MR"} --model deepseek/deepseek-flash --fail-on high

# For a pipeline schedule with the variable QUIET_RULES. Mail needs SMTP_URL, SMTP_FROM, SMTP_USER and SMTP_PASSWORD.
# A patch is not proposed again while its branch exists.
quiet-rules:
  extends: .reviewlab
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $QUIET_RULES
  resource_group: quiet-rules
  cache:
    key: quiet-rules
    paths: [.review-state]
    when: always
  script:
    - CODE_REVIEW_STATE_DIR=.review-state review rules archive --forge gitlab > "$tool/quiet.patch" || status=$?
    - branch="quiet-rules-$(git patch-id --stable < "$tool/quiet.patch" | cut -c1-12)"
    - |
      if [ -s "$tool/quiet.patch" ] && [ -z "$(git ls-remote origin "refs/heads/$branch")" ]; then
        git apply --index "$tool/quiet.patch"
        git -c user.name="$GITLAB_USER_NAME" -c user.email="$GITLAB_USER_EMAIL" commit -m 'Archive quiet review rules'
        git -c credential.helper= -c credential.helper='!f() { echo username=oauth2; echo "password=$GITLAB_TOKEN"; }; f' \
          push -o merge_request.create -o merge_request.remove_source_branch "$CI_PROJECT_URL.git" "HEAD:refs/heads/$branch"
      fi
    - exit "${status:-0}"
