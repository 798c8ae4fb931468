// Adjudge's tool gate for pi. `adjudge hook install pi` writes this file and replaces edits to it.
import { execFile } from "node:child_process";

const COMMAND = [];
const TIMEOUT_MS = 30_000;
const TURN = "adjudge-turn";

function hook(name, event, ctx, messages) {
  const payload = JSON.stringify({
    hook_event_name: name,
    session_id: ctx.sessionManager.getSessionId(),
    cwd: ctx.cwd,
    tool_name: event.toolName,
    tool_input: event.input,
    tool_use_id: event.toolCallId,
    messages,
  });
  return new Promise((resolve, reject) => {
    const limits = { timeout: TIMEOUT_MS, killSignal: "SIGKILL" };
    const done = (error, stdout) => (error ? reject(error) : resolve(stdout));
    const child = execFile(COMMAND[0], COMMAND.slice(1), limits, done);
    child.stdin.on("error", () => {}); // `done` reports a hook that has gone
    child.stdin.end(payload);
  });
}

// The branch keeps entries that a compaction has taken out of the model's context.
function humanTurns(ctx) {
  const turns = [];
  let unsent = false;
  for (const entry of ctx.sessionManager.getBranch()) {
    if (entry.type === "custom" && entry.customType === TURN) {
      if (unsent) turns.pop(); // the user went back and rewrote it
      turns.push(entry.data.text);
      unsent = !entry.data.queued;
    } else if (entry.type === "message" && entry.message.role === "user") {
      unsent = false;
    }
  }
  return turns;
}

function freeze(value) {
  if (value && typeof value === "object") Object.values(Object.freeze(value)).forEach(freeze);
}

export default function (pi) {
  const confirmed = new Set();

  // A session stores extensions' messages as the user's too; only this event tells them apart.
  pi.on("input", (event) => {
    if (event.source === "extension") return;
    const text = event.text.replace(/^<file name="[^]*<\/file>\n?/, ""); // from `pi @file`
    pi.appendEntry(TURN, { text, queued: Boolean(event.streamingBehavior) });
  });

  pi.on("tool_call", async (event, ctx) => {
    try {
      freeze(event.input); // pi would run whatever a later handler turned it into
      const answer = JSON.parse(await hook("PreToolUse", event, ctx, humanTurns(ctx)));
      if (answer.outcome === "allow") return;
      let reason = answer.reason || "Adjudge stopped this call.";
      if (answer.outcome === "ask" && !ctx.hasUI) {
        reason += " It needs the user's approval, and nobody can be asked in this mode.";
      } else if (answer.outcome === "ask") {
        const call = JSON.stringify(event.input, null, 2);
        if (await ctx.ui.confirm(`Allow ${event.toolName}?`, `${reason}\n\n${call}`)) {
          confirmed.add(event.toolCallId);
          return;
        }
        reason += " The user declined.";
      }
      if (answer.aborts) ctx.abort();
      return { block: true, reason, terminate: Boolean(answer.aborts) };
    } catch (error) {
      const why = error.killed ? "no answer in time" : error.message;
      return { block: true, reason: `Adjudge's hook failed (${why}). Run: adjudge doctor` };
    }
  });

  pi.on("tool_result", async (event, ctx) => {
    if (!confirmed.delete(event.toolCallId)) return;
    // The call has run, so a failure here loses only a label.
    await hook("PostToolUse", event, ctx, humanTurns(ctx)).catch(() => {});
  });
}
