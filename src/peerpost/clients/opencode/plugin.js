// OpenCode's part, which follows kit/bridge.js and runs in OpenCode's server. It gives each open
// session a courier, lends the model its tools, passes it OpenCode's events, and keeps a record of
// the process for the roster. A hook that throws fails the person's prompt, so all are guarded.
const REPORT = "peerpost.window ";
const ASK = "peerpost.ask";
const PROMPT_WAIT_MS = 1_000; // the longest that a prompt waits for a courier's answer
const FIRST_WAIT_MS = 4_000; // and for the first courier to start, which has the tools and the brief
const WINDOW_ANSWER_MS = 2_000;
const WINDOW_SILENT_MS = 15_000;
const PAUSE_AFTER_ESCAPE_MS = 15_000; // someone who presses Esc is about to type
const TOAST_MS = 60_000;
const IDLE_KEPT = 5; // sessions that stay open where no window tells which are
const MESSAGES_READ = 100; // as many as the window loads
const SIDE_AGENTS = ["title", "compaction", "summary"];
const WORKER = "peerpost_worker";
const UNTITLED = /^New session - \d{4}-/;
const FORKED = / \(fork #\d+\)$/;

// OpenCode calls the plugin anew for each folder and after each reload. These last for the process.
const sessions = new Map(); // the open ones, by id; a subagent's session belongs to its root
const infos = new Map(); // a promise of what OpenCode says of each session that was met
const windows = new Map(); // the last report of each, by its id
const record = { format: 1 };
const file = new RecordFile();
const tools = {};
let [hasBegun, events] = [false, Promise.resolve()];

const dataOf = async (request) => (await request).data;
const textIn = ({ ignored, text, state }) => (ignored ? "" : (text ?? state?.output ?? ""));
const choiceOf = ({ agent, model: { variant, ...model }, system, format }) =>
  ({ agent, model, variant, system, format });

/** The promise's value, or nothing if it is late. Time in which OpenCode is too busy is not counted. */
function within(ms, promise) {
  return new Promise((done, fail) => {
    const timer = setInterval(() => (ms -= 100) < 0 && done(clearInterval(timer)), 100);
    promise.then(done, fail).finally(() => clearInterval(timer));
  });
}

async function rootOf(id, client) {
  if (!infos.has(id)) infos.set(id, dataOf(client.session.get({ path: { id } })));
  const info = await infos.get(id);
  if (!info) infos.delete(id);
  return info?.parentID ? rootOf(info.parentID, client) : info;
}

/** The session that this one is, or works for. It is opened if it was not. */
async function open(id, client) {
  const info = await rootOf(id, client);
  if (!sessions.has(info.id)) sessions.set(info.id, new Session(info, client));
  return sessions.get(info.id);
}

/** Write the record, and close the sessions that neither work nor are in a window. */
function update() {
  for (const [id, { pid, at }] of windows) {
    if (pid !== process.pid && Date.now() - at > WINDOW_SILENT_MS) windows.delete(id);
  }
  const unused = [...sessions.values()].filter((each) => !each.isInUse);
  unused.sort((one, other) => other.since - one.since);
  for (const each of unused.slice(record.hasWindow ? 0 : IDLE_KEPT)) each.close("quit");
  file.write({ ...record, sessions: [...sessions.values()].map((each) => each.describe()) });
}

/** What a list of permission rules says of a use of this tool: the last that fits counts. */
function ruling(rules, tool, subject) {
  const fits = (pattern, text) => {
    const escaped = pattern.replace(/[.+^${}()|[\]\\]/g, "\\$&");
    return new RegExp(`^${escaped.replaceAll("*", ".*").replaceAll("?", ".")}$`).test(text);
  };
  return rules.findLast((rule) => fits(rule.permission, tool) && fits(rule.pattern, subject))?.action;
}

class Session {
  working = new Set(); // the ids of those that are busy: its own, and its subagents'
  dialogs = new Map(); // whose each open one is, by its id
  frames = new Map(); // those that no model has answered yet
  jobs = 0; // steps of ours that are under way, during which it counts as busy
  notes = []; // text that starts no turn, and goes along with the next mail, prompt or result
  since = Date.now();

  constructor(info, client) {
    Object.assign(this, { info, client, id: info.id, path: { id: info.id } });
    this.connection = new Connection(
      () => new Courier("opencode", info.directory, { PEERPOST_OPENCODE_SESSION: this.id }),
      (courier, greeting) => this.#greet(courier, greeting),
      (fault) => this.#show(`peerpost: ${fault}`),
    );
    this.starting = this.connection.connect();
  }

  async #greet(courier, greeting) {
    await Promise.all([meet(courier, greeting, this.id), this.readAgents()]);
    if (!this.wasGreeted) await this.#readHistory();
    const { context } = await this.#tell("start");
    if (!this.wasGreeted) this.notes.push(context);
    this.wasGreeted = true;
  }

  async readAgents() {
    const query = { directory: this.info.directory };
    this.agents = await dataOf(this.client.app.agents({ query }));
  }

  /** Learn the last agent and model, and the mail that an earlier process left unanswered. */
  async #readHistory() {
    const { agent, model } = this.info; // a fork has them only in its prompts
    const query = agent ? { limit: MESSAGES_READ } : {};
    const messages = await dataOf(this.client.session.messages({ path: this.path, query }));
    for (const { info, parts } of messages.slice(-MESSAGES_READ)) {
      for (const part of parts) this.expect(textIn(part), info.role === "user" ? info.time.created : 0);
    }
    const prompt = !agent && messages.findLast(({ info }) => info.role === "user");
    const variant = model?.variant === "default" ? undefined : model?.variant;
    const chosen = { agent, model: model && { providerID: model.providerID, modelID: model.id }, variant };
    this.last ??= prompt ? choiceOf(prompt.info) : chosen;
  }

  get isBusy() {
    return this.jobs > 0 || this.working.has(this.id);
  }

  get isInUse() {
    const isInWindow = [...windows.values()].some(({ root }) => root === this.id);
    return isInWindow || this.isBusy || this.working.size > 0 || Date.now() - this.since < TICK_MS;
  }

  get window() {
    return [...windows.values()].find(({ session, isShown }) => isShown && session === this.id);
  }

  /** The agent and model that mail would get: the running turn's, or those in the input box. */
  get choice() {
    return (!this.isBusy && this.window?.choice) || this.last;
  }

  /** Why mail must not start a turn now. */
  get obstacle() {
    if (!this.window) return record.hasWindow ? "off-screen" : "no-window";
    if (this.info.revert) return "undone"; // a new message would make /redo impossible
    return Date.now() - this.escapedAt < PAUSE_AFTER_ESCAPE_MS ? "escaped" : undefined;
  }

  /** How the requests for permission are answered: `auto` approves them all, `normal` asks. */
  get approvals() {
    return windows.size ? [...windows.values()].map((each) => each.approval) : [record.approval];
  }

  /** Whether it would run a command that its person has never allowed, without asking them. */
  get mode() {
    const { agent: name = this.agents?.[0].name } = this.choice ?? {};
    const agent = this.agents?.find((each) => each.name === name);
    if (!agent) return "unknown";
    const rulesOf = (each) => [...each.permission, ...(this.info.permission ?? [])];
    const runsFreely = (each) => ruling(rulesOf(each), "bash", "some-command") === "allow";
    const { approvals } = this;
    if (runsFreely(agent) || approvals.includes("auto")) return "bypasses";
    const isAtHand = (each) => each.mode !== "primary" && ruling(rulesOf(agent), "task", each.name) === "allow";
    const hasFreeHelper = this.agents.some((each) => isAtHand(each) && runsFreely(each));
    return hasFreeHelper || approvals.some((each) => each !== "normal") ? "unknown" : "asks";
  }

  describe() {
    const { id, info, named, mode, obstacle } = this;
    const activity = this.dialogs.size ? "needs-person" : this.isBusy ? "busy" : "idle";
    if (activity !== this.activity) Object.assign(this, { activity, since: Date.now() });
    const { directory, title } = info;
    const terms = { mode, agent: this.choice?.agent, isAuto: this.approvals.includes("auto") };
    return { id, directory, title, named, terms, obstacle, activity, since: this.since };
  }

  tick() {
    this.connection.keep();
    const isNews = JSON.stringify(this.describe().terms) !== this.toldTerms;
    if (isNews && this.connection.isReady) this.ask("mode");
  }

  async #tell(event, facts) {
    update();
    const session = this.describe();
    this.toldTerms = JSON.stringify(session.terms);
    const canShow = Boolean(this.window);
    return this.connection.courier.hook({ event, record, session, canShow, ...facts });
  }

  /** The courier's answer, which is empty if it cannot be asked. */
  async ask(event, facts) {
    await this.starting;
    return (this.connection.isReady && (await guarded(() => this.#tell(event, facts))())) || {};
  }

  #show(text) {
    const body = { message: printable(text), variant: "info", duration: TOAST_MS };
    return text && this.client.tui.showToast({ body });
  }

  /** The model gets the mail, and the window shows in its place who wrote and how it begins. */
  async #post({ context, forPerson }, choice, noReply) {
    if (!context) return this.#show(forPerson ?? "");
    const parts = [
      { type: "text", ignored: true, text: printable(forPerson || "peerpost: a notice for the model") },
      this.#partWith(context),
    ];
    await this.client.session.prompt({ path: this.path, body: { ...choice, noReply, parts } });
  }

  withNotes(text) {
    return [...this.notes.splice(0), text].filter(Boolean).join("\n");
  }

  #partWith(mail) {
    return { type: "text", synthetic: true, text: this.withNotes(mail), metadata: { peerpost: true } };
  }

  async #job(work) {
    this.jobs++;
    await guarded(work)();
    this.jobs--;
    update();
  }

  async onMessage({ message, parts }) {
    this.last = choiceOf(message);
    const isOurs = parts.some((part) => part.metadata?.peerpost);
    const byPerson = parts.some((part) => !part.synthetic);
    if (!isOurs) await this.#job(() => this.#addMail(message, parts, byPerson));
    for (const part of parts) this.expect(part.text, message.time.created);
  }

  async #addMail(message, parts, byPerson) {
    const facts = { carries: true };
    const waitMs = this.wasGreeted ? PROMPT_WAIT_MS : FIRST_WAIT_MS;
    const answer = await within(waitMs, this.ask(byPerson ? "prompt" : "step", facts));
    if (!answer) return void (facts.carries = false); // what was offered meanwhile is offered again
    const part = this.#partWith(answer.context);
    // Parts stand in the order of their ids.
    const ids = { id: `${parts.at(-1).id}p`, messageID: message.id, sessionID: this.id };
    if (part.text) parts.push({ ...part, ...ids });
    this.#show(answer.forPerson ?? "");
  }

  /** Between two requests of a turn. The next one takes the message along. */
  async onStep(call) {
    const answer = await this.ask("step", { call, carries: true });
    await this.#post(answer, this.last, true);
  }

  async onCompacted() {
    this.notes = [(await this.ask("start")).context];
  }

  onIdle() {
    const ending = this.ending ?? "stop";
    this.ending = undefined;
    if (ending === "escape") this.escapedAt = Date.now();
    else this.#job(() => this.#goOn(ending));
  }

  async #goOn(event) {
    const carries = event === "stop" && !this.obstacle;
    const answer = await this.ask(event, { carries });
    await this.#post(answer, this.last, false);
  }

  /** The window is asked afresh, since its person may just have left, or changed the mode. */
  async onBell() {
    if (this.isBusy || this.isWaking || !this.window) return;
    this.isWaking = true;
    try {
      const reported = new Promise((done) => (this.onReport = () => done(true)));
      const body = { type: "tui.command.execute", properties: { command: ASK } };
      await Promise.all([this.window.client.tui.publish({ body }), this.readAgents()]);
      if (!(await within(WINDOW_ANSWER_MS, reported)) || this.isBusy) return;
      const { choice, obstacle } = this;
      const answer = await this.ask("bell", { carries: !obstacle });
      if (!answer.context) return await this.#show(answer.forPerson ?? "");
      this.last = choice;
      this.#job(() => this.#post(answer, choice, false));
    } finally {
      this.isWaking = false;
    }
  }

  expect(text, at) {
    for (const [frame, token] of (text ?? "").matchAll(FRAME)) this.frames.set(token, { frame, at });
  }

  /** Another plugin can take mail out of a request, and OpenCode's records would not show it. */
  async onRequest(message) {
    Object.assign(this, { last: choiceOf(message), ending: undefined, escapedAt: undefined });
    const due = [...this.frames].filter(([, { at }]) => at <= message.time.created);
    const sent = due.length ? this.request.flatMap((each) => each.parts).map(textIn) : [];
    this.inRequest = due.map(([token]) => token);
    const omitted = due.filter(([, { frame }]) => !sent.some((text) => text.includes(frame)));
    if (!omitted.length) return;
    const metadata = { peerpostOmitted: omitted.map(([token]) => token) };
    const ids = { id: `prt_${crypto.randomUUID()}`, messageID: message.id, sessionID: this.id };
    const body = { ...ids, type: "text", text: "", synthetic: true, ignored: true, metadata };
    const url = `/session/${this.id}/message/${message.id}/part/${ids.id}`;
    await this.client._client.patch({ url, body, headers: { "Content-Type": "application/json" } });
  }

  onAnswered() {
    for (const token of this.inRequest ?? []) this.frames.delete(token);
    this.request = this.inRequest = undefined;
  }

  /** A model titles a session once. Any other title is a name that its person gave. */
  onInfo(info) {
    const isGenerated = this.isBeingTitled && UNTITLED.test(this.info.title);
    if (info.title !== this.info.title && !isGenerated) this.named = { name: info.title, at: Date.now() };
    this.info = info;
  }

  async close(ending) {
    sessions.delete(this.id);
    await this.ask("end", { ending });
    this.connection.close();
  }
}

/** Learn from a courier where the record goes, and which tools there are. */
async function meet(courier, { instructions }, session) {
  const facts = await file.place(courier, { session });
  if (session || !record.process) Object.assign(record, facts); // a session tells its database
  const listed = Object.keys(tools).length ? [] : (await courier.request("tools/list", {})).tools;
  for (const [place, { name, description, inputSchema }] of listed.entries()) {
    const guide = place ? description : `${description}\n${instructions}`;
    tools[`peerpost_${name}`] = { name, description: guide, inputSchema };
  }
}

/** Once for the process. Nothing waits for it. */
async function begin(directory, client) {
  const ring = () => Promise.all([...sessions.values()].map((each) => each.onBell()));
  doorbell(ring, (port) => (record.port = port));
  const tick = () => (sessions.forEach((each) => each.tick()), update());
  setInterval(guarded(tick), TICK_MS).unref();
  const courier = new Courier("opencode", directory, { PEERPOST_OPENCODE_SESSION: "" });
  await guarded(async () => meet(courier, await courier.request("initialize", {})))();
  courier.end("it has told all");
  if (record.resumed) await open(record.resumed, client);
  update();
}

function closeAll(fits, ending) {
  const closing = [...sessions.values()].filter(fits).map((each) => each.close(ending));
  return within(WINDOW_ANSWER_MS, Promise.all(closing));
}

async function onReport(report, client) {
  record.hasWindow = true;
  const window = { root: windows.get(report.id)?.root, ...report, at: Date.now(), client };
  windows.set(report.id, window);
  if (report.ending) windows.delete(report.id);
  if (report.ending && report.pid === process.pid) return closeAll(() => true, report.ending);
  const session = report.session && (await guarded(open)(report.session, client));
  window.root = session?.id;
  for (const each of sessions.values()) each.tick();
  session?.onReport?.();
}

async function onEvent({ type, properties: facts }, client) {
  if (type === "tui.command.execute" && facts.command.startsWith(REPORT)) {
    return onReport(JSON.parse(facts.command.slice(REPORT.length)), client);
  }
  const id = facts.sessionID;
  const own = sessions.get(id); // not for a subagent's events
  if (type === "session.created" || type === "session.updated") {
    const { title, parentID } = facts.info;
    infos.set(id, Promise.resolve(facts.info));
    own?.onInfo(facts.info);
    if (type === "session.updated" || parentID || FORKED.test(title)) return;
    const session = await open(id, client); // now, so that its courier is ready for the prompt
    if (!UNTITLED.test(title)) session.named = { name: title, at: Date.now() };
  } else if (type === "session.deleted") {
    infos.delete(id);
    own?.close("quit");
  } else if (type === "session.status" && facts.status.type !== "idle") {
    (await open(id, client)).working.add(id);
  } else if (type === "session.status") {
    const session = sessions.get((await rootOf(id, client)).id);
    for (const [dialog, owner] of session.dialogs) if (owner === id) session.dialogs.delete(dialog);
    if (session.working.delete(id)) own?.onIdle();
  } else if (/^(permission|question)\.asked$/.test(type)) {
    (await open(id, client)).dialogs.set(facts.id, id);
  } else if (/^(permission|question)\.(replied|rejected)$/.test(type)) {
    if (own && (facts.reply === "reject" || type === "question.rejected")) own.ending = "escape";
    (await open(id, client)).dialogs.delete(facts.requestID);
  } else if (own && (type === "session.error" || type === "message.updated")) {
    own.ending = (facts.info ?? facts).error?.name === "MessageAbortedError" ? "escape" : "error";
  } else if (type === "session.compacted" && own) {
    if (!own.isBriefed) own.onCompacted();
    own.isBriefed = false;
  } else if (type === "message.part.updated") {
    own?.onAnswered();
  }
}

function lend({ name, description }, client) {
  const execute = async (given, { sessionID, abort, ask }) => {
    if (name === "worker") await ask({ permission: WORKER, patterns: ["*"], always: ["*"], metadata: {} });
    const session = await open(sessionID, client);
    await session.starting;
    const _meta = sessionID === session.id ? {} : { subagent: true };
    return session.connection.courier.call({ name, arguments: given, _meta }, abort);
  };
  return { description, args: {}, execute };
}

/** Changes the settings in memory only. What the person has denied, or allowed by name, stays so. */
function addQuestions(settings) {
  const rulesFor = (tool, { [tool]: own, "*": others = "allow" }) =>
    typeof own === "string" ? { "*": own } : { "*": others, ...own };
  const general = (settings.permission ??= {});
  const isFree = rulesFor("bash", general)["*"] === "allow";
  // A worker that was started in a mode that asks.
  for (const tool of (isFree && process.env.PEERPOST_OPENCODE_ASK?.match(/\w+/g)) || []) {
    const rules = rulesFor(tool, general);
    if (rules["*"] === "allow") general[tool] = { ...rules, "*": "ask" };
  }
  // Starting a worker is as much as running a command.
  for (const { permission = {} } of [settings, ...Object.values(settings.agent ?? {})]) {
    const { [WORKER]: named, "*": others = "allow" } = { ...general, ...permission };
    const mustAsk = permission.bash && rulesFor("bash", permission)["*"] !== "allow";
    if (mustAsk && !named && others === "allow") permission[WORKER] = "ask";
  }
}

async function server({ client, directory }) {
  if (!hasBegun) guarded(begin)(directory, client);
  hasBegun = true;
  for (const each of sessions.values()) guarded(() => each.readAgents())(); // settings were reloaded
  const callOf = (name, { filePath, patchText, command }) =>
    ({ name, filePath, patchText, command: String(command ?? "").slice(0, 80) });
  const hooks = {
    config: addQuestions,
    event: ({ event }) => {
      const { part, info } = event.properties;
      const endsRequest = part?.type === "step-finish" || info?.error;
      if (!endsRequest && !/^(session|permission|question|tui)\./.test(event.type)) return;
      // In turn, since OpenCode does not wait for one to be handled before it sends the next.
      events = events.then(guarded(() => onEvent(event, client))).then(guarded(update));
    },
    dispose: async () => {
      await events;
      await closeAll((each) => !windows.size && each.info.directory === directory, "unclear");
    },
    "chat.message": async ({ sessionID }, output) => {
      const session = await open(sessionID, client);
      if (session.id === sessionID) await session.onMessage(output);
    },
    "experimental.chat.messages.transform": (_, { messages }) => {
      sessions.get(messages[0].info.sessionID).request = messages; // later plugins edit it in place
    },
    "chat.params": async ({ sessionID, agent, message }) => {
      const own = sessions.get(sessionID);
      if (agent === "title") own.isBeingTitled = true;
      if (!SIDE_AGENTS.includes(agent)) await own?.onRequest(message);
    },
    "experimental.compaction.autocontinue": async ({ sessionID }) => {
      const own = sessions.get(sessionID);
      own.isBriefed = true;
      await own.onCompacted();
      await own.onStep();
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const own = sessions.get(sessionID);
      if (!["edit", "write", "apply_patch"].includes(tool)) return;
      own?.notes.push((await own.ask("tool", { call: callOf(tool, args) })).context);
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      const [session, call] = [await open(sessionID, client), callOf(tool, args)];
      if (session.id !== sessionID) return void (await session.ask("step", { call, subagent: true }));
      session.expect(result?.output, 0);
      if (result?.output) result.output = session.withNotes(result.output);
      await session.onStep(call);
    },
    "shell.env": async ({ sessionID }, { env }) => {
      const root = sessionID && (await rootOf(sessionID, client)).id;
      env.PEERPOST_OPENCODE_SESSION = root ? root + (root === sessionID ? "" : " subagent") : "";
    },
    // OpenCode would make every argument of a plugin's tool a required one.
    "tool.definition": ({ toolID }, definition) => {
      if (tools[toolID]) definition.jsonSchema = tools[toolID].inputSchema;
    },
  };
  const safe = Object.fromEntries(Object.entries(hooks).map(([name, hook]) => [name, guarded(hook)]));
  // OpenCode reads this when it first needs its tools, which is after the prompt's hook.
  const get = () => Object.fromEntries(Object.entries(tools).map(([id, t]) => [id, lend(t, client)]));
  return Object.defineProperty(safe, "tool", { get });
}

export default { id: "peerpost", server };
