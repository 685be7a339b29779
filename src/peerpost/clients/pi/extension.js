// Written by `peerpost install`, and removed by `peerpost uninstall`. Edits are overwritten.
//
// A bridge: it starts the session's courier, lends pi its tools, passes it pi's events, and keeps
// a record of the session for the roster. The rules are all in the courier. Anything thrown
// outside one of pi's handlers would end pi, so every callback here is guarded.
import { spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { createInterface } from "node:readline";

const COMMAND = ["peerpost"];
const TYPE = "peerpost";
const FINAL_REQUEST = "peerpost_final_request";
const ANSWER_MS = 10_000;
const TICK_MS = 1_000;
const SLOWEST_RESTART_MS = 60_000;
const PROMPT_LEAD_MS = 500; // pi rejects a prompt that finds a wake ahead of it
const NAMES_KEPT = 5;
const LINES_SHOWN = 20;
const FRAME = /\[peerpost[:/]([0-9a-f]{16}) begin\].*?\[peerpost[:/]\1 end\]/gs;

const guarded = (work) => async (...given) => {
  try {
    return await work(...given);
  } catch {}
};
const load = (name) => import(`@earendil-works/${name}`); // pi lends extensions its own packages
const printable = (text) => text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f]/g, "\ufffd");
const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).map((block) => block.text ?? "").join("\n");
const asMessage = (content) => ({ customType: TYPE, content, display: content.includes("[peerpost:") });

/** `peerpost mcp`, spoken to in JSON-RPC. Once it has ended, every request fails. */
class Courier {
  #waiting = new Map();
  #lastId = 0;
  ended = null;

  constructor(ctx) {
    const [program, ...flags] = COMMAND;
    this.child = spawn(program, [...flags, "mcp", "--client", "pi"], {
      env: { ...process.env, PEERPOST_PI_SESSION: ctx.sessionManager.getSessionId() },
      cwd: ctx.cwd,
      stdio: ["pipe", "pipe", "ignore"],
      windowsHide: true,
    });
    this.child.on("error", (error) => this.end(error.message));
    this.child.on("close", () => this.end("it stopped"));
    this.child.stdin.on("error", () => {});
    const lines = createInterface({ input: this.child.stdout }).on("error", () => {});
    lines.on("line", guarded((line) => this.#settle(JSON.parse(line))));
    for (const handle of [this.child, this.child.stdin, this.child.stdout]) handle.unref?.();
  }

  #write(message) {
    this.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  #settle({ id, result, error }) {
    this.#waiting.get(id)?.(result, error?.message);
  }

  /** A tool's call may wait for long, until `signal`. Anything else that does is a hung courier. */
  request(method, params, { mayWait, signal } = {}) {
    return new Promise((resolve, reject) => {
      if (this.ended || signal?.aborted) throw new Error(this.ended ?? "cancelled");
      const id = ++this.#lastId;
      const cancel = () => {
        this.#write({ method: "notifications/cancelled", params: { requestId: id } });
        this.#settle({ id, error: { message: "cancelled" } });
      };
      // The timer also keeps a headless pi from ending while it waits.
      const timer = setInterval(() => mayWait || this.end("it did not answer", "SIGKILL"), ANSWER_MS);
      this.#waiting.set(id, (result, fault) => {
        this.#waiting.delete(id);
        clearInterval(timer);
        signal?.removeEventListener("abort", cancel);
        fault ? reject(new Error(fault)) : resolve(result);
      });
      signal?.addEventListener("abort", cancel);
      this.#write({ id, method, params });
    });
  }

  async hook(payload) {
    const result = await this.request("tools/call", { name: "hook", arguments: payload });
    return JSON.parse(textOf(result.content));
  }

  end(cause, signal) {
    this.ended ??= `peerpost's courier is not running (${cause}). Run \`peerpost doctor\`.`;
    for (const settle of this.#waiting.values()) settle(null, this.ended);
    signal ? this.child.kill(signal) : this.child.stdin?.end();
  }
}

/** All that lives from `session_start` to `session_shutdown`. */
class Session {
  notes = []; // text that starts no turn, and goes along with the next request
  dialogs = 0;
  #restartMs = TICK_MS;

  constructor(pi, ctx, version) {
    Object.assign(this, { pi, ctx });
    const sessions = ctx.sessionManager;
    const transcript = sessions.getSessionFile();
    this.record = { format: 1, header: sessions.getHeader(), transcript, mode: ctx.mode, version };
    this.readNames();
    this.expectPrompt();
    this.bell = createSocket("udp4").on("error", () => {});
    this.bell.on("message", guarded(() => this.#wake()));
    this.bell.bind(0, "127.0.0.1", guarded(() => this.update({ port: this.bell.address().port })));
    this.timer = setInterval(guarded(() => this.#tick()), TICK_MS);
    for (const handle of [this.bell, this.timer]) handle.unref();
    this.starting = this.#connect(); // a prompt waits for this first attempt, and for no later one
  }

  async #connect() {
    Object.assign(this, { restartAt: Infinity, isConnected: false });
    try {
      const courier = (this.courier = new Courier(this.ctx));
      const { instructions } = await courier.request("initialize", {});
      const { header } = this.record;
      const { facts, path } = await courier.hook({ event: "hello", pid: process.pid, header });
      if (!path) throw new Error("peerpost cannot write to its folder. Run `peerpost doctor`.");
      this.path = path;
      this.update(facts);
      const { context } = await this.#tell("start");
      if (!this.hasTools) {
        const { tools } = await courier.request("tools/list", {});
        tools.forEach((tool, place) => this.#lend(tool, place ? [] : [instructions]));
        this.notes.push(context);
        this.hasTools = true;
      }
      this.#restartMs = TICK_MS;
      this.isConnected = true;
    } catch (error) {
      const isNews = this.#restartMs === TICK_MS && !this.isClosed;
      this.#restartMs = Math.min(this.#restartMs * 2, SLOWEST_RESTART_MS);
      await guarded(() => this.courier?.end(error.message))();
      if (isNews) await guarded(() => this.ctx.ui.notify(error.message, "warning"))();
    }
    this.restartAt = Date.now() + this.#restartMs;
  }

  #lend({ name, description, inputSchema: parameters }, promptGuidelines) {
    const execute = async (_, given, signal) => {
      const call = { name, arguments: given };
      const result = await this.courier.request("tools/call", call, { mayWait: true, signal });
      if (result.isError) throw new Error(textOf(result.content));
      return { content: result.content, details: {} };
    };
    const [id, label] = [`peerpost_${name}`, `peerpost ${name}`];
    this.pi.registerTool({ name: id, label, description, parameters, promptGuidelines, execute });
  }

  #tick() {
    try {
      this.ctx.isIdle();
    } catch {
      return this.close(); // a host has dropped the session with no `session_shutdown`
    }
    const isDown = !this.courier || this.courier.ended;
    if (isDown && Date.now() >= this.restartAt) this.#connect();
    this.update();
  }

  update(changes = {}) {
    const activity = this.dialogs ? "needs-person" : this.ctx.isIdle() ? "idle" : "busy";
    if (activity !== this.record.activity) this.record.since = Date.now();
    this.#write({ ...changes, activity });
  }

  #write(changes) {
    const text = JSON.stringify(Object.assign(this.record, changes));
    if (!this.path || this.isClosed || (text === this.written && existsSync(this.path))) return;
    try {
      mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 }); // it may have been removed
      writeFileSync(`${this.path}.new`, text, { mode: 0o600 });
      renameSync(`${this.path}.new`, this.path);
      this.written = text;
    } catch {} // a full disk passes, and the next tick tries again
  }

  readNames() {
    const entries = this.ctx.sessionManager.getEntries();
    this.record.names = entries.filter((entry) => entry.type === "session_info").slice(-NAMES_KEPT);
  }

  expectPrompt() {
    this.promptDueBy = Date.now() + PROMPT_LEAD_MS;
  }

  async #tell(event, facts) {
    const answer = await this.courier.hook({ event, record: this.record, ...facts });
    if (answer.forPerson) this.ctx.ui.notify(printable(answer.forPerson), "warning");
    return answer;
  }

  /** The text that the courier has for the model, if it can be asked. */
  async ask(event, facts) {
    await this.starting;
    if (!this.isConnected) return;
    return (await guarded(() => this.#tell(event, facts))())?.context;
  }

  withNotes(mail) {
    return [...this.notes.splice(0), mail].filter(Boolean).join("\n");
  }

  /** Mail joins the transcript here, where Esc cannot discard it as it does a queued message. */
  async atBoundary(event, kind, calls) {
    const carries = Array.isArray(event.entries) && !this.ctx.signal?.aborted;
    const mail = await this.ask(kind, { calls, carries });
    const text = carries && (mail || kind === "step") && this.withNotes(mail);
    if (!text) return;
    const entries = [...event.entries, { type: "custom_message", ...asMessage(text) }];
    return mail ? { entries, continue: true } : { entries };
  }

  async #wake() {
    if (this.isWaking) return;
    this.isWaking = true;
    try {
      await this.starting;
      while (Date.now() < this.promptDueBy) await new Promise((done) => setTimeout(done, 50));
      const mail = this.ctx.isIdle() && (await this.ask("bell", { carries: true }));
      if (!mail || this.isClosed) return;
      const message = { ...asMessage(this.withNotes(mail)), display: true };
      this.pi.sendMessage(message, { triggerTurn: true, deliverAs: "steer" });
      this.update();
    } finally {
      this.isWaking = false;
    }
  }

  /** Another extension can take mail out of a request, and the transcript would not show it. */
  noteOmissions(payload) {
    const sessions = this.ctx.sessionManager;
    const frames = [];
    for (let entry = sessions.getLeafEntry(); entry; entry = sessions.getEntry(entry.parentId)) {
      const { role, stopReason, content } = entry.message ?? entry;
      if (role === "assistant" && ["stop", "toolUse"].includes(stopReason)) break;
      frames.push(...textOf(content).matchAll(FRAME));
    }
    const sent = frames.length ? JSON.stringify(payload) : "";
    const omitted = frames.filter(([frame]) => !sent.includes(JSON.stringify(frame).slice(1, -1)));
    if (omitted.length) this.pi.appendEntry(`${TYPE}-omitted`, omitted.map(([, token]) => token));
  }

  /** The record stays a while, or this process would look like a pi without the extension. */
  close(reason) {
    if (this.isClosed) return;
    clearInterval(this.timer);
    try {
      this.#write({ closed: Date.now(), reloading: reason === "reload" });
    } finally {
      this.isClosed = true;
      this.courier?.end("the session ended");
      this.bell.close();
    }
  }
}

function describeCalls({ message, toolResults }) {
  return toolResults.map(({ toolCallId, toolName: name, isError: failed }) => {
    const { path, command } = message.content.find(({ id }) => id === toolCallId)?.arguments ?? {};
    return { name, failed, path, command: String(command ?? "").slice(0, 80) };
  });
}

/** pi would show a peer's text as Markdown, terminal escapes and all. */
async function showMailAsText(pi) {
  const { Text } = await load("pi-tui");
  pi.registerMessageRenderer(TYPE, ({ content }, { expanded }, theme) => {
    const lines = printable(textOf(content)).split("\n");
    const first = expanded ? 0 : Math.max(0, lines.findIndex((line) => line.startsWith("[peerpost:")));
    const shown = expanded ? lines : lines.slice(first, first + LINES_SHOWN).map((l) => l.slice(0, 999));
    const rest = lines.length - first - shown.length;
    const label = theme.fg("customMessageLabel", `[${TYPE}]`);
    return new Text([label, ...shown, ...(rest ? [`… ${rest} more lines`] : [])].join("\n"), 1, 0);
  });
}

/** Extensions rewrite a request in turn, and pi has no event for what the last one leaves. */
function announceFinalRequests({ ExtensionRunner: { prototype: runner } }) {
  const rewrite = runner.emitBeforeProviderRequest;
  if (!rewrite || runner[FINAL_REQUEST]) return;
  runner[FINAL_REQUEST] = true; // the wrapper outlasts a reload
  runner.emitBeforeProviderRequest = async function (...given) {
    const payload = await rewrite.apply(this, given);
    await guarded(() => this.emit({ type: FINAL_REQUEST, payload }))();
    return payload;
  };
}

export default guarded(async (pi) => {
  await guarded(showMailAsText)(pi);
  const host = await guarded(load)("pi-coding-agent");
  await guarded(announceFinalRequests)(host);
  let session;
  const on = (event, handle) => pi.on(event, guarded((facts) => session && handle(facts)));
  const start = (_, ctx) => {
    session?.close();
    session = new Session(pi, ctx, host?.VERSION);
  };

  pi.on("session_start", guarded(start));
  on("session_shutdown", ({ reason }) => session.close(reason));
  on("resources_discover", () => session.expectPrompt());
  on("input", () => session.expectPrompt());
  on("session_info_changed", () => (session.readNames(), session.update()));
  on("ui_prompt_start", () => (session.dialogs++, session.update()));
  on("ui_prompt_end", () => ((session.dialogs = 0), session.update()));
  on("session_compact", async () => void (session.notes = [await session.ask("start")]));
  on("before_agent_start", async ({ messageType }) => {
    session.update();
    const mail = messageType === "custom" ? "" : await session.ask("prompt", { carries: true });
    const text = session.withNotes(mail);
    return text ? { message: asMessage(text) } : undefined;
  });
  on("agent_start", () => ((session.promptDueBy = 0), session.update({ escaped: false })));
  // pi's own event too: a host may have a runner of its own, which announces nothing.
  for (const event of ["before_provider_request", FINAL_REQUEST]) {
    on(event, ({ payload }) => {
      if (!session.ctx.isIdle()) session.noteOmissions(payload); // idle, it only warms a cache
    });
  }
  on("tool_call", async ({ toolName: name, input: { path } }) => {
    if (name !== "edit" && name !== "write") return;
    session.notes.push(await session.ask("tool", { calls: [{ name, path }] }));
  });
  on("turn_end", (event) =>
    event.toolResults.length ? session.atBoundary(event, "step", describeCalls(event)) : undefined,
  );
  on("agent_before_settle", async (event) => {
    if (event.outcome === "completed") return session.atBoundary(event, "stop");
    if (event.outcome === "error") await session.ask("error");
  });
  on("agent_end", ({ messages }) => {
    session.record.escaped = messages.at(-1)?.stopReason === "aborted";
  });
  on("agent_settled", ({ aborted }) => session.update(aborted ? { escaped: true } : {}));
});
