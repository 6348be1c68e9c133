// Owns the worker. It takes one job at a time, and a newer job replaces an older one.

export class Analyser {
  #listener;
  #worker = null;
  #ready = false;
  #waiting = null; // the files of a job that has not started
  #running = false;

  // The listener has state(name, detail), answer(answer) and crash(message).
  constructor(listener) {
    this.#listener = listener;
    this.restart();
  }

  diagnose(files) {
    this.#waiting = files;
    if (this.#running || !this.#worker) this.restart();
    else this.#advance();
  }

  stop() {
    this.#waiting = null;
    if (this.#running) this.restart();
    else this.#advance();
  }

  restart() {
    this.#worker?.terminate();
    this.#ready = this.#running = false;
    // A worker made from a blob inherits the page's Content-Security-Policy. One made from an address would need the
    // server to send it, and static hosts don't.
    const source = `import ${JSON.stringify(new URL("worker.js", import.meta.url))};`;
    const address = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
    this.#worker = new Worker(address, { type: "module" });
    this.#worker.onmessage = ({ data }) => this.#receive(data);
    this.#worker.onerror = (event) => this.#fail(event.message || "worker.js did not start");
    this.#advance();
  }

  #receive({ failure, crash, answer }) {
    if (failure !== undefined) return this.#fail(failure);
    this.#ready = true;
    this.#running = false;
    if (answer) this.#listener.answer(answer);
    if (crash === undefined) return this.#advance();
    this.#listener.crash(crash);
    this.restart();
  }

  #fail(reason) {
    this.#worker?.terminate();
    this.#worker = null;
    this.#ready = this.#running = false;
    this.#listener.state("failed", reason);
  }

  #advance() {
    if (!this.#ready) return this.#listener.state(this.#waiting ? "queued" : "loading");
    if (this.#waiting) {
      this.#worker.postMessage(this.#waiting);
      this.#waiting = null;
      this.#running = true;
    }
    this.#listener.state(this.#running ? "working" : "ready");
  }
}
