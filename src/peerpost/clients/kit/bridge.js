// Written by `peerpost install`, and removed by `peerpost uninstall`. Edits are overwritten.
//
// The first part is the same for every client that runs JavaScript: the way to the courier.
import { spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { createInterface } from "node:readline";

const COMMAND = ["peerpost"];
const ANSWER_MS = 10_000;
const TICK_MS = 1_000;
const SLOWEST_RESTART_MS = 60_000;
const FRAME = /\[peerpost[:/]([0-9a-f]{16}) begin\].*?\[peerpost[:/]\1 end\]/gs;

const guarded = (work) => async (...given) => {
  try {
    return await work(...given);
  } catch {}
};
const printable = (text) => text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f]/g, "\ufffd");
const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).map((block) => block.text ?? "").join("\n");

/** `peerpost mcp`, spoken to in JSON-RPC. Once it has ended, every request fails. */
class Courier {
  #waiting = new Map();
  #lastId = 0;
  ended = null;

  constructor(client, cwd, variables) {
    const [program, ...flags] = COMMAND;
    this.child = spawn(program, [...flags, "mcp", "--client", client], {
      env: { ...process.env, ...variables },
      cwd,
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
      // The timer also keeps a headless client from ending while it waits.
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

  /** The text of a tool's result. A refusal is thrown. */
  async call(params, signal) {
    const result = await this.request("tools/call", params, { mayWait: true, signal });
    if (result.isError) throw new Error(textOf(result.content));
    return textOf(result.content);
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

/** Keeps a courier running. `greet` makes a new one ready, and `warn` tells the person of a fault. */
class Connection {
  #restartMs = TICK_MS;

  constructor(start, greet, warn) {
    Object.assign(this, { start, greet, warn });
  }

  async connect() {
    Object.assign(this, { restartAt: Infinity, isReady: false });
    try {
      this.courier = this.start();
      await this.greet(this.courier, await this.courier.request("initialize", {}));
      this.#restartMs = TICK_MS;
      this.isReady = true;
    } catch (error) {
      const isNews = this.#restartMs === TICK_MS && !this.isClosed;
      this.#restartMs = Math.min(this.#restartMs * 2, SLOWEST_RESTART_MS);
      await guarded(() => this.courier?.end(error.message))();
      if (isNews) await guarded(this.warn)(error.message);
    }
    this.restartAt = Date.now() + this.#restartMs;
  }

  /** Call it at every tick. */
  keep() {
    const isDown = !this.courier || this.courier.ended;
    if (isDown && Date.now() >= this.restartAt) this.connect();
  }

  close() {
    this.isClosed = true;
    this.courier?.end("the session ended");
  }
}

/** A loopback port on which a datagram says that mail waits. It keeps no process alive. */
function doorbell(onRing, onPort) {
  const bell = createSocket("udp4").on("error", () => {});
  bell.on("message", guarded(onRing));
  bell.bind(0, "127.0.0.1", guarded(() => onPort(bell.address().port)));
  bell.unref();
  return bell;
}

/** A file for the roster, which is replaced whole and only if it has changed. */
class RecordFile {
  /** The courier names the place, and the facts that only it can know. */
  async place(courier, hello) {
    const { facts, path } = await courier.hook({ event: "hello", pid: process.pid, ...hello });
    if (!path) throw new Error("peerpost cannot write to its folder. Run `peerpost doctor`.");
    this.path = path;
    return facts;
  }

  write(record) {
    const text = JSON.stringify(record);
    if (!this.path || (text === this.written && existsSync(this.path))) return;
    try {
      mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 }); // it may have been removed
      writeFileSync(`${this.path}.new`, text, { mode: 0o600 });
      renameSync(`${this.path}.new`, this.path);
      this.written = text;
    } catch {} // a full disk passes, and the next tick tries again
  }
}

