owner: quality
description: Reads a report on a piece of work, and passes or fails it.
questions:
  result:
    type: choice
    criteria:
      PASS: The work is correct and passes its checks
      FAIL: The work fails or has errors
      NEEDS_REVIEW: The result is unclear
accept: {min_probability: 0.8}
