// Written by `onceburned init`, which replaces it. `onceburned uninstall` removes it.
import { execFile } from "node:child_process";

const BINARY = "onceburned";
const TOOLS = ["bash", "edit", "multiedit", "write", "apply_patch", "patch"];

// The user's copy of this file and a project's are called with the same objects.
const handled = (globalThis[Symbol.for("onceburned")] ??= new WeakSet());
const isNew = (call) => !handled.has(call) && handled.add(call);

// Whatever goes wrong, the reply is an empty one.
const ask = (payload) =>
  new Promise((resolve) => {
    const options = { timeout: 10_000, windowsHide: true };
    const hook = execFile(BINARY, ["hook", "opencode"], options, (_, stdout) => resolve(stdout));
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload));
  })
    .then(JSON.parse)
    .catch(() => ({}));

export const Onceburned = async ({ directory, client }) => {
  const parents = new Map();
  const briefed = new Set();

  const send = async (hook, input, output) => {
    const reply = await ask({ hook, directory, parent: parents.get(input.sessionID), input, output });
    if (reply.notice) client.tui.showToast({ body: { message: reply.notice, variant: "info" } }).catch(() => {});
    return reply;
  };

  // The briefing goes with the next thing that the model reads.
  const compacted = new Set();
  const advice = async (hook, input, output) => {
    const { sessionID } = input;
    const start = compacted.delete(sessionID) ? "session.compacted" : !briefed.has(sessionID) && "session.created";
    briefed.add(sessionID);
    const replies = [start && (await send(start, { sessionID })), await send(hook, input, output)];
    return replies.flatMap((reply) => reply.advice ?? []).join("\n");
  };

  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created") parents.set(properties.info.id, properties.info.parentID);
      if (type === "session.compacted") compacted.add(properties.sessionID);
      if (type === "session.idle") await send(type, properties);
    },
    "chat.message": async (input, output) => {
      const [last] = output.parts.slice(-1);
      const parts = output.parts.filter((part) => part.type === "text");
      const text = last && isNew(output) && (await advice("chat.message", input, { parts }));
      const { messageID, sessionID } = last ?? {};
      if (text) output.parts.push({ id: `${last.id}0`, messageID, sessionID, type: "text", synthetic: true, text });
    },
    "tool.execute.before": async (input, output) => {
      const reply = TOOLS.includes(input.tool) && isNew(output) && (await send("tool.execute.before", input, output));
      if (reply.decision) throw new Error(reply.advice);
    },
    "tool.execute.after": async (input, output) => {
      const text = TOOLS.includes(input.tool) && output && isNew(output) && (await advice("tool.execute.after", input, output));
      if (text) output.output += `\n\n${text}`;
    },
  };
};
