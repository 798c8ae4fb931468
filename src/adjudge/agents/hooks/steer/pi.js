// Adjudge's steering for pi.
// `adjudge hook install pi --steer` writes this file and replaces edits to it.
import { execFile } from "node:child_process";

const COMMAND = [];
const TIMEOUT_MS = 30_000;
const NOTE = "adjudge-note";
const COMPACT_AT = 0.7; // of what pi lets the context reach before it summarises
const EDITS = ["edit", "write"];

function tell(ctx, text, level = "warning") {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else console.error(text);
}

// It never rejects, since a handler that throws would block a call.
function ask(ctx, name, fields) {
  const session = { session_id: ctx.sessionManager.getSessionId(), cwd: ctx.cwd };
  return new Promise((resolve, reject) => {
    const limits = { timeout: TIMEOUT_MS, killSignal: "SIGKILL", maxBuffer: Infinity };
    const done = (error, stdout) => (error ? reject(error) : resolve(stdout));
    const child = execFile(COMMAND[0], COMMAND.slice(1), limits, done);
    child.stdin.on("error", () => {}); // `done` reports a hook that has gone
    child.stdin.end(JSON.stringify({ hook_event_name: name, ...session, ...fields }));
  })
    .then((stdout) => JSON.parse(stdout || "{}"))
    .catch(() => ({ failure: "its hook failed. Run: adjudge doctor" }))
    .then((said) => (said.warning && tell(ctx, said.warning), said));
}

const blocks = (content) =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
const ofType = (content, type) => blocks(content).filter((each) => each.type === type);
const textOf = (content) =>
  ofType(content, "text")
    .map((each) => each.text)
    .join("\n");
const listed = (all) => all.map(({ name, description }) => ({ name, description }));
const note = (content, display) => ({ type: "custom_message", customType: NOTE, content, display });
const callOf = (event) => ({ tool_name: event.toolName, tool_input: event.input });

function asHistory({ role, content, toolCallId, isError, summary, output }) {
  if (role === "toolResult") {
    return { role: "user", results: [{ id: toolCallId, text: textOf(content), failed: isError }] };
  }
  const call = (each) => ({ id: each.id, tool: each.name, input: each.arguments });
  const calls = ofType(content, "toolCall").map(call);
  const text = summary ?? output ?? textOf(content);
  return { role: role === "assistant" ? role : "user", text, calls };
}

function stubbed({ content, toolCallId }, { inputs, outputs }) {
  if (toolCallId in outputs) {
    return [{ type: "text", text: outputs[toolCallId] }, ...ofType(content, "image")];
  }
  if (!ofType(content, "toolCall").some((each) => each.id in inputs)) return null;
  return content.map((each) => (each.id in inputs ? { ...each, arguments: inputs[each.id] } : each));
}

export default function (pi) {
  let hasFailed = false; // then pi's own compaction has its turn before Adjudge tries again
  let isHuman = false;
  let isPinned = process.argv.some((each) => /^--(models?|provider)(=|$)/.test(each));

  async function route(prompt, ctx) {
    const nameOf = (model) => `${model.provider}/${model.id}`;
    const available = ctx.modelRegistry.getAvailable();
    const current = ctx.model && nameOf(ctx.model);
    const hasAnswered = (each) => each.message?.role === "assistant";
    if (ctx.sessionManager.getBranch().some(hasAnswered)) return;
    const said = await ask(ctx, "Route", {
      prompt,
      models: Object.fromEntries(available.map((each) => [nameOf(each), each.contextWindow])),
      pinned: isPinned ? current : null,
    });
    if (said.failure) tell(ctx, `Adjudge could not route, so ${current} stays: ${said.failure}`);
    const chosen = available.find((each) => nameOf(each) === said.model);
    const wasPinned = isPinned;
    if (chosen && (await pi.setModel(chosen))) tell(ctx, said.notice, "info");
    isPinned = wasPinned; // `model_select` reports this change too
  }

  async function compact(event, ctx) {
    const { tokens, contextWindow } = ctx.getContextUsage() ?? {};
    const { enabled = true, reserveTokens = 16384 } = pi.getSettings().compaction ?? {};
    if (hasFailed || !enabled || !(tokens > COMPACT_AT * (contextWindow - reserveTokens))) return [];
    const entries = event.context.contextEntries;
    const messages = entries.flatMap((each) => each.messages);
    const history = messages.filter((each) => each.role !== "system").map(asHistory);
    const said = await ask(ctx, "Compact", { history });
    hasFailed = !said.stubs;
    if (hasFailed) {
      tell(ctx, `Adjudge could not compact, so pi will summarise when it must: ${said.failure}`);
      return [];
    }
    tell(ctx, said.notice, "info");
    return entries.flatMap(({ sourceEntry, messages: [message] }) => {
      const content = message && stubbed(message, said.stubs);
      const edit = { type: "context_edit", targetId: sourceEntry.id, replacement: { content } };
      return content ? [edit] : [];
    });
  }

  pi.on("input", (event) => void (isHuman = event.source !== "extension"));
  pi.on("model_select", () => void (isPinned = true));
  pi.on("session_compact", () => void (hasFailed = false));

  pi.on("before_agent_start", async (event, ctx) => {
    if (!isHuman || !event.prompt) return;
    await route(event.prompt, ctx);
    const active = pi.getActiveTools();
    const skills = event.systemPromptOptions.skills ?? [];
    const said = await ask(ctx, "UserPromptSubmit", {
      prompt: event.prompt,
      skills: listed(skills.filter((each) => !each.disableModelInvocation)),
      tools: listed(pi.getAllTools().filter((each) => active.includes(each.name))),
    });
    if (said.context) return { message: note(said.context, false) };
  });

  pi.on("tool_call", async (event, ctx) => {
    if (!EDITS.includes(event.toolName)) return;
    const said = await ask(ctx, "PreToolUse", callOf(event));
    if (said.revise) return { block: true, reason: said.revise };
  });

  pi.on("tool_result", async (event, ctx) => {
    const name = event.isError ? "PostToolUseFailure" : "PostToolUse";
    const said = await ask(ctx, name, { ...callOf(event), tool_response: textOf(event.content) });
    if (said.context) pi.sendMessage(note(said.context, true), { deliverAs: "steer" });
  });

  pi.on("turn_end", async (event, ctx) => {
    const edits = await compact(event, ctx);
    if (edits.length) return { entries: [...event.entries, ...edits] };
  });

  pi.on("agent_before_settle", async (event, ctx) => {
    if (event.outcome !== "completed") return;
    const answer = event.context.contextMessages.findLast((each) => each.role === "assistant");
    const said = await ask(ctx, "Stop", { last_assistant_message: textOf(answer?.content) });
    if (said.revise) return { entries: [...event.entries, note(said.revise, true)], continue: true };
  });
}
