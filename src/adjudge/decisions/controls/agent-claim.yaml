owner: agents
description: Whether a source or a transcript supports a claim.
requires: [claim]
state: [source, claim, words_found, new_number]
questions:
  supported:
    type: noul
    instructions: Does `source` show that `claim` is true?
    signals:
      entails(source, claim): 0.5
      new_number: -2
rules:
  - {when: "state.source == ''", then: "no"}
accept: advisory
