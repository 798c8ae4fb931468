# For `adjudge compare NAME FILE`. It sends your cases to each of these that it can reach,
# and reports the others as not run. Check the prices, and set the costs to your own.
models:
  jev-pinned:
    {kind: systemone, url: "https://api.typesafe.ai", model: jev-1.14.0, key_env: TYPESAFE_API_KEY, price: {input: 0.042}}
  haiku: {kind: anthropic, url: "https://api.anthropic.com", model: claude-haiku-4-5, price: {input: 1, output: 5}}
  qwen3: {kind: chat, url: "http://127.0.0.1:11434", model: "qwen3:8b"}  # Ollama; thinking is switched off
paths:
  rules: {models: []}
  Jev and a writer: {models: [jev-pinned], writer: haiku}
  Haiku 4.5: {models: [haiku]}
  Qwen3, not thinking: {models: [qwen3], about: Say here what it runs on.}
costs:
  hourly_rate: 30
  review_minutes: 2
  recovery_minutes: 15
  wrong_branch: {any: 10}  # also OUTCOME, or "TRUE OUTCOME > OUTCOME TAKEN"
