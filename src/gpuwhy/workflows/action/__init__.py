"""The GitHub Action: one comment on each issue that holds a GPU failure, kept up to date."""
