- id: adjudge-review-code
  name: adjudge review-code
  description: Ranks the staged files by risk, and fails on a major finding.
  entry: adjudge review-code --staged
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
