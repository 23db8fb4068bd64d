# Runs a project's tests on a build machine over SSH, and removes whatever a cancelled or lost job leaves there.
# Copy it to .github/workflows/. docs/github-actions.md explains each part.
name: closeout

on:
  push:
  schedule:
    - cron: "17 * * * *"

permissions:
  contents: read

# The store must outlive the runner, or nothing would know what a lost job had made.
env:
  CLOSEOUT_STORE: ${{ secrets.CLOSEOUT_STORE }}
  CLOSEOUT_BLOBS: ${{ vars.CLOSEOUT_BLOBS }}
  AWS_REGION: ${{ vars.AWS_REGION }}
  AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
  AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}

jobs:
  test:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    # Longer than the task's deadline, so that closeout ends a slow task before GitHub ends the job.
    timeout-minutes: 45
    env:
      RUN: gh-${{ github.run_id }}-${{ github.run_attempt }}-test
      BUILD_MACHINE: ${{ vars.BUILD_MACHINE }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - run: npm ci
      - &set-up
        name: Put closeout on the path, and let it log in
        env:
          SSH_KEY: ${{ secrets.SSH_KEY }}
          SSH_KNOWN_HOSTS: ${{ vars.SSH_KNOWN_HOSTS }}
        run: |
          : "${CLOSEOUT_STORE:?is not set, so the log would go with this runner}"
          echo "$PWD/node_modules/.bin" >>"$GITHUB_PATH"
          umask 077
          echo "$SSH_KEY" >"$RUNNER_TEMP/ssh-key"
          echo "$SSH_KNOWN_HOSTS" >"$RUNNER_TEMP/ssh-hosts"
          printf '%s\n' 'IdentitiesOnly yes' "IdentityFile $RUNNER_TEMP/ssh-key" \
            "UserKnownHostsFile $RUNNER_TEMP/ssh-hosts" >"$RUNNER_TEMP/ssh-config"

      # A cancellation signals only the step's first process. With exec, that is closeout and not the shell.
      - name: Test
        run: >-
          exec closeout run --id "$RUN" --source "$GITHUB_SHA" --tag "repository=$GITHUB_REPOSITORY"
          --backend ssh --param "host.destination=$BUILD_MACHINE" --param "host.configFile=$RUNNER_TEMP/ssh-config"
          --deadline 30m --optional-artifact junit.xml --job-summary
          -- make test

      - name: Stop the task
        if: cancelled()
        run: closeout cancel "$RUN"
      - name: Clean up
        if: always()
        run: closeout cleanup "$RUN"
      - name: Write the report, and copy the artifacts out
        if: always()
        run: |
          closeout report "$RUN" --with-output --html results/report.html
          closeout artifacts "$RUN" --out results/files
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: ${{ env.RUN }}
          path: results

  # A runner that is lost runs no more steps, so this job takes over its run.
  cleanup:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - run: npm ci
      - *set-up
      - name: Clean up
        run: closeout cleanup
      - name: Remove old artifacts and output
        run: closeout prune --older-than 30d
      - name: Write the report
        if: failure()
        run: closeout report --limit 100 --html report.html
      - uses: actions/upload-artifact@v7
        if: failure()
        with:
          name: stuck-runs-${{ github.run_attempt }}
          path: report.html
