# Save as .github/workflows/gpuwhy.yml, with the repository and commit that you take gpuwhy from as OWNER and COMMIT.
name: gpuwhy

on:
  issues:
    types: [opened, edited, reopened]
  issue_comment:
    types: [created, edited, deleted]

permissions:
  issues: write

# One run at a time for each issue, so that two can't both post.
concurrency: gpuwhy-${{ github.event.issue.number }}

jobs:
  answer:
    if: github.event.issue.state == 'open' && !github.event.issue.pull_request
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: OWNER/gpuwhy@COMMIT
