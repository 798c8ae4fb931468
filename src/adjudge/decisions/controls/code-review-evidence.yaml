owner: code-review
description: Which hunk of a flagged file shows its risk, and how severe that is.
requires: [path, risk]
state: [path, risk, chance, is_security, hunks]
questions:
  evidence:
    type: choice
    instructions: Which hunk of `path` best shows its `risk` risk?
    criteria_from: hunks
    signals:
      option.strength: 8
  severity:
    type: score
    instructions: If the `risk` risk in `hunks` is real, how much harm would merging it do?
    criteria:
      - Worth a note, with no harm to users
      - Minor harm, which can be mended later
      - Major harm, such as wrong results, an outage or broken clients
      - Critical harm, such as a breach or lost data
    signals:
      bias: {"1": -2, "2": -6, "3": -16}
      chance: {"1": 6, "2": 12.5, "3": 20}
      is_security: {"2": 1, "3": 4.5}
outcome: severity
accept: advisory
audit_rate: 0
