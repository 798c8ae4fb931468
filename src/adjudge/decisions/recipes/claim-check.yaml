owner: editors
description: Whether a source supports a claim. It does not say whether the source is right.
requires: [source, claim]  # one claim a case: split a paragraph into its sentences
state: [source, claim]
questions:
  support:
    type: choice
    instructions: Does `source` support `claim`?
    criteria:
      supported: The source states the claim, or it follows from the source
      unsupported: The source contradicts the claim, or does not settle it
      needs_review: The source is ambiguous, or contradicts itself
    signals:
      entails(source, claim): {supported: 0.8}
      bias: {supported: 1.6, needs_review: -6}  # the local model's way out is doubt, through `accept`
rules:
  # Models overlook a changed figure. One that the source lacks may be a sum, so a person checks.
  - when: >-
      state.claim.split(' ').exists(word, word.matches('[0-9]') &&
      lists.range(size(word)).map(i, word.charAt(i))
      .map(c, c.matches('[0-9]') ? c : ' ').join('').split(' ')
      .exists(digits, digits != '' && !state.source.matches('(^|[^0-9])' + digits + '([^0-9]|$)')))
    then: needs_review
  # Publishing a false claim costs more than dropping a true one, so support has a higher bar.
  - when: answers.support.choice == 'supported' && answers.support.probabilities['supported'] < 0.9
    then: needs_review
accept: {min_probability: 0.8}  # below it, a person checks
