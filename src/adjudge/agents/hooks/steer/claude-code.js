// Adjudge's preflight and compaction for Claude Code.
// `adjudge hook install claude-code --steer` writes this folder and replaces edits to it.
const COMMAND = [];
const HUMAN = ["composer", "bridge", "sdk"];

async function ask($, name, fields) {
  const session = { session_id: await $.session.id(), cwd: await $.session.cwd() };
  const stdin = JSON.stringify({ hook_event_name: name, ...session, ...fields });
  const done = await $.process.run(COMMAND, { stdin });
  if (done.exitCode) throw new Error("its hook failed. Run: adjudge doctor");
  return JSON.parse(done.stdout || "{}");
}

const listed = (all) => all.map(({ name, description }) => ({ name, description }));
const call = ({ tool_use_id, tool, input }) => ({ id: tool_use_id, tool, input });
const result = ({ tool_use_id, text, isError }) => ({ id: tool_use_id, text, failed: isError });

// A message that keeps its handle stays whole; one without is built from these fields.
function stubbed(message, { inputs, outputs }) {
  const { role, text, toolUses, toolResults = [] } = message;
  const has = (stubs) => (each) => each.tool_use_id in stubs;
  if (!toolUses.some(has(inputs)) && !toolResults.some(has(outputs))) return message;
  const use = ({ tool_use_id: id, tool, input }) => ({
    tool_use_id: id,
    tool,
    input: inputs[id] ?? input,
  });
  const answer = ({ tool_use_id: id, text, isError }) => ({
    tool_use_id: id,
    text: outputs[id] ?? text,
    isError,
  });
  return { role, text, toolUses: toolUses.map(use), toolResults: toolResults.map(answer) };
}

export function register(on) {
  on("prompt.submit", async ($, event, next) => {
    if (!HUMAN.includes(event.origin.kind)) return next(event);
    let context = event.context ?? [];
    try {
      const commands = await $.command.list();
      const said = await ask($, "UserPromptSubmit", {
        prompt: event.text,
        skills: listed(commands.filter((each) => ["user", "plugin"].includes(each.source))),
        tools: listed((await $.tool.list()).filter((each) => each.mcp)), // it knows its own
      });
      if (said.warning) $.ui.log(said.warning);
      if (said.context) context = [...context, said.context];
    } catch (error) {
      $.ui.log(`Adjudge could not steer: ${error.message}`);
    }
    return next(context.length ? { ...event, context } : event);
  });

  on("session.compact", async ($, event, next) => {
    if (event.instructions) return next(event); // the user has asked for a summary
    try {
      const history = event.messages.map((each) => ({
        role: each.role,
        text: each.text,
        calls: each.toolUses.map(call),
        results: (each.toolResults ?? []).map(result),
      }));
      const said = await ask($, "Compact", { history });
      if (!said.stubs) throw new Error(said.failure ?? "no answer");
      if (event.trigger !== "precompute") $.ui.log(said.notice);
      return { messages: event.messages.map((each) => stubbed(each, said.stubs)) };
    } catch (error) {
      $.ui.log(`Adjudge could not compact, so Claude Code will summarise: ${error.message}`);
      return next(event);
    }
  });
}
