// Written by `peerpost install`, and removed by `peerpost uninstall`. Edits are overwritten.
//
// Runs in OpenCode's terminal window, and tells plugins/peerpost.js what only the window knows: the
// session on screen, the agent and model in its input box, and whether it approves every request.
// The two speak through OpenCode's events, since `opencode attach` has them in different processes.
const REPORT = "peerpost.window ";
const ASK = "peerpost.ask";
const LOOK_MS = 200;
const REPEAT_MS = 5_000; // a server forgets an attached window that has fallen silent

/** The plugin API lacks the input box's choices, but they lie in the context of any slot. */
async function findChoices(api, onFound) {
  const { getOwner } = await import("solid-js");
  const app = () => {
    const context = getOwner()?.context ?? {};
    const values = Object.getOwnPropertySymbols(context).map((key) => context[key]);
    onFound(values.find((each) => each?.agent?.current && each.model?.current && each.permission));
    return null;
  };
  api.slots.register({ slots: { app } });
}

function describe(api, choices, before) {
  const { name, params } = api.route.current;
  const isShown = name === "session";
  // Another screen, such as /diff, lies over the session that the window still has open.
  const session = isShown ? params.sessionID : name === "home" ? undefined : before.session;
  const approval = choices?.permission.mode;
  const facts = { id: before.id, pid: process.pid, session, isShown, approval };
  // Until a session's prompts are loaded, the box holds the defaults, and not that session's choices.
  if (!choices || !isShown || !api.state.session.messages(session).some((m) => m.role === "user")) {
    return facts;
  }
  const [agent, model] = [choices.agent.current()?.name, choices.model.current()];
  return { ...facts, choice: { agent, model, variant: choices.model.variant.current() } };
}

export default {
  id: "peerpost",
  async tui(api) {
    let [choices, facts, toldAt] = [undefined, { id: crypto.randomUUID() }, 0];
    const publish = (report) => {
      const properties = { command: REPORT + JSON.stringify(report) };
      return api.client.tui.publish({ body: { type: "tui.command.execute", properties } });
    };
    const look = async (isAsked) => {
      try {
        const now = describe(api, choices, facts);
        const isSame = JSON.stringify(now) === JSON.stringify(facts);
        if (isSame && !isAsked && Math.abs(Date.now() - toldAt) < REPEAT_MS) return;
        [facts, toldAt] = [now, Date.now()];
        await publish(facts);
      } catch {} // with no report, the session is not woken, and the roster says so
    };
    findChoices(api, (found) => (choices = found)).catch(() => {});
    const timer = setInterval(() => look(false), LOOK_MS);
    api.event.on("tui.command.execute", ({ properties }) => properties.command === ASK && look(true));
    // OpenCode ends in the same way after /exit, a closed terminal and a shutdown.
    let ending = "quit";
    process.prependOnceListener("SIGHUP", () => (ending = "unclear"));
    process.prependOnceListener("SIGTERM", () => (ending = "cut-off"));
    api.lifecycle.onDispose(() => {
      clearInterval(timer);
      return publish({ id: facts.id, pid: process.pid, ending }).catch(() => {});
    });
  },
};
