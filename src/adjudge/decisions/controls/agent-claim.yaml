owner: agents
description: Whether a source or a transcript supports a claim.
requires: [claim]
state: [source, claim]
questions:
  supported:
    type: noul
    instructions: Does `source` show that `claim` is true?
    signals:
      bias: 0.55
      entails(source, claim): 0.37
rules:
  - {when: "state.source == ''", then: "no"}
accept: advisory
