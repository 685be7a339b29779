// pi's part, which follows kit/bridge.js. It starts the session's courier, lends pi its tools, passes
// it pi's events, and keeps a record of the session for the roster. The rules are all in the courier.
// Anything thrown outside one of pi's handlers would end pi, so every callback here is guarded.
const TYPE = "peerpost";
const LAST_SIGNAL = Symbol.for("peerpost.signal"); // on the process, which outlasts a reload
const FINAL_REQUEST = "peerpost_final_request";
const PROMPT_LEAD_MS = 500; // pi rejects a prompt that finds a wake ahead of it
const NAMES_KEPT = 5;
const LINES_SHOWN = 20;

const load = (name) => import(`@earendil-works/${name}`); // pi lends extensions its own packages
const asMessage = (content) => ({ customType: TYPE, content, display: content.includes("[peerpost:") });

/** All that lives from `session_start` to `session_shutdown`. */
class Session {
  notes = []; // text that starts no turn, and goes along with the next request
  dialogs = 0;
  file = new RecordFile();

  constructor(pi, ctx, version) {
    Object.assign(this, { pi, ctx });
    const sessions = ctx.sessionManager;
    const transcript = sessions.getSessionFile();
    this.record = { format: 1, header: sessions.getHeader(), transcript, mode: ctx.mode, version };
    this.readNames();
    this.expectPrompt();
    this.bell = doorbell(() => this.#wake(), (port) => this.update({ port }));
    this.timer = setInterval(guarded(() => this.#tick()), TICK_MS).unref();
    this.connection = new Connection(
      () => new Courier("pi", ctx.cwd, { PEERPOST_PI_SESSION: sessions.getSessionId() }),
      (courier, { instructions }) => this.#greet(courier, instructions),
      (fault) => ctx.ui.notify(fault, "warning"),
    );
    this.starting = this.connection.connect(); // a prompt waits for this attempt, and no later one
  }

  async #greet(courier, instructions) {
    this.update(await this.file.place(courier, { header: this.record.header }));
    const { context } = await this.#tell("start", { flags: process.argv.slice(2) });
    if (this.hasTools) return;
    const { tools } = await courier.request("tools/list", {});
    tools.forEach((tool, place) => this.#lend(tool, place ? [] : [instructions]));
    this.notes.push(context);
    this.hasTools = true;
  }

  #lend({ name, description, inputSchema: parameters }, promptGuidelines) {
    const execute = async (_, given, signal) => {
      const text = await this.connection.courier.call({ name, arguments: given }, signal);
      return { content: [{ type: "text", text }], details: {} };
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
    this.connection.keep();
    this.update();
  }

  update(changes = {}) {
    const activity = this.dialogs ? "needs-person" : this.ctx.isIdle() ? "idle" : "busy";
    if (activity !== this.record.activity) this.record.since = Date.now();
    this.#write({ ...changes, activity });
  }

  #write(changes) {
    Object.assign(this.record, changes);
    if (!this.isClosed) this.file.write(this.record);
  }

  readNames() {
    const entries = this.ctx.sessionManager.getEntries();
    this.record.names = entries.filter((entry) => entry.type === "session_info").slice(-NAMES_KEPT);
  }

  expectPrompt() {
    this.promptDueBy = Date.now() + PROMPT_LEAD_MS;
  }

  async #tell(event, facts) {
    const answer = await this.connection.courier.hook({ event, record: this.record, ...facts });
    if (answer.forPerson) this.ctx.ui.notify(printable(answer.forPerson), "warning");
    return answer;
  }

  /** The text that the courier has for the model, if it can be asked. */
  async ask(event, facts) {
    await this.starting;
    if (!this.connection.isReady) return;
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
    if (reason && reason !== "reload") {
      // It is written at once, since pi may not wait.
      guarded(() => this.#tell("end", { signal: process[LAST_SIGNAL] }))();
    }
    try {
      this.#write({ closed: Date.now(), reloading: reason === "reload" });
    } finally {
      this.isClosed = true;
      this.connection.close();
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

/** pi calls every end a quit. A signal that it leaves to Node must stay without a listener. */
function noteSignals() {
  if (LAST_SIGNAL in process) return;
  process[LAST_SIGNAL] = null;
  for (const name of ["SIGTERM", "SIGHUP"].filter((name) => process.listenerCount(name))) {
    process.prependOnceListener(name, () => (process[LAST_SIGNAL] ??= name));
  }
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
    if (ctx.mode === "tui") noteSignals();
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
