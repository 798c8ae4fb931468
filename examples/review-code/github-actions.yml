# Copy to .github/workflows/, and set the variable ADJUDGE_SOURCE to git+https://HOST/adjudge@COMMIT
# or to a path. Adjudge is not on PyPI.
name: review-code
on: pull_request
permissions:
  contents: read
  security-events: write
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - uses: actions/cache@v4
        with: {path: ~/.cache/huggingface, key: adjudge-models}
      - run: pip install "$SOURCE"
        env: {SOURCE: "${{ vars.ADJUDGE_SOURCE }}"}
      # A folder outside the checkout, so that a pull request cannot bring its own decisions.
      - run: adjudge review-code "origin/$GITHUB_BASE_REF...HEAD" --dir "$RUNNER_TEMP" --format sarif > review.sarif
      - uses: github/codeql-action/upload-sarif@v3
        if: ${{ !cancelled() }}
        with: {sarif_file: review.sarif}
