owner: account-security
description: Scores the risk that an account is compromised. No outcome locks an account.
requires: [activity, failed_logins]
# Write `activity` against the account's history: "from its usual device", "from a new country".
state: [activity, failed_logins, verified, age_days]
questions:
  risk:
    type: score
    instructions: How strongly does `activity` suggest that the account is compromised?
    criteria:
      - "Low: fits the account's history"
      - "Moderate: unusual, worth watching"
      - "High: several strong signs of compromise"
    signals:  # each weighs low (0) or high (2) against moderate
      bias: {0: -2.2, 2: 2.5}
      failed_logins: {0: -0.5}
      entails(activity, 'The activity is normal for this account.'): {2: -0.3}
      entails(activity, 'Something new or unusual happened.'): {0: -0.6, 2: 0.3}
      entails(activity, 'The usual device was used.'): {0: 0.3, 2: -0.3}
      entails(activity, 'The account was taken over by an attacker.'): {2: 0.8}
  review_now:
    type: noul
    instructions: Should a person review this account now?
    signals:
      bias: 0.6
      entails(activity, 'The activity is normal for this account.'): -0.5
      entails(activity, 'Something new or unusual happened.'): 0.3
      entails(activity, 'The usual device was used.'): -0.1
      entails(activity, 'The account was taken over by an attacker.'): 0.6
rules:
  - {when: "state.failed_logins >= 20", then: needs_review}  # models cannot count
  - {when: "answers.review_now.noul > 0.3", then: needs_review}
  - {when: "answers.risk.probabilities['2'] > 0.2", then: needs_review}
  # These name the levels. The rule above takes a model's `high`, so only a person's label gives it.
  - {when: "answers.risk.probabilities['2'] > 0.5", then: high}
  - {when: "answers.risk.probabilities['0'] > 0.5", then: low}
  - {when: "answers.risk.probabilities['0'] <= 0.5", then: moderate}
outcome: risk
accept: {min_probability: 0.8}  # below it, a person looks
