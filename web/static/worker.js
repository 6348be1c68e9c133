// Runs the gpuwhy package in Pyodide. Answers each job, a list of files, with {answer} or {crash}.

const JOB = "/job";
const here = (path) => new URL(path, import.meta.url).href;

async function download(path) {
  const response = await fetch(here(path));
  if (!response.ok) throw new Error(`${path}: HTTP ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

async function startPython() {
  // Pyodide waits for ever if it can't get its WebAssembly, so find that out first. It then comes from the cache.
  const [{ loadPyodide }] = await Promise.all([
    import(here("pyodide/pyodide.mjs")),
    download("pyodide/pyodide.asm.wasm"),
    download("pyodide/python_stdlib.zip"),
  ]);
  await WebAssembly.compile(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0])); // Throws where it is switched off.
  return loadPyodide({ indexURL: here("pyodide/") });
}

async function start() {
  const [pyodide, archive] = await Promise.all([startPython(), download("gpuwhy.zip")]);
  pyodide.FS.writeFile("/gpuwhy.zip", archive);
  pyodide.FS.mkdir(JOB);
  const answer = pyodide.runPython(`
import sys
sys.path.insert(0, "/gpuwhy.zip")
import gpuwhy.api.explain
from bridge.answer import answer
answer`);
  return (files) => diagnose(pyodide.FS, answer, files);
}

// The files are mounted, not copied, so that Python reads a large one in chunks.
function diagnose(FS, answer, files) {
  const blobs = [];
  for (const data of files) {
    let name = data.name === "-" ? "log" : data.name.replaceAll("/", "_");
    while (blobs.some((blob) => blob.name === name)) name = `other-${name}`;
    blobs.push({ name, data });
  }
  FS.mount(FS.filesystems.WORKERFS, { blobs }, JOB);
  FS.chdir(JOB);
  try {
    return JSON.parse(answer(blobs.map((blob) => blob.name)));
  } finally {
    FS.chdir("/");
    FS.unmount(JOB);
  }
}

const lastLine = (error) => String(error.message ?? error).trim().split("\n").pop();

start().then(
  (run) => {
    self.onmessage = ({ data: files }) => {
      try {
        self.postMessage({ answer: run(files) });
      } catch (error) {
        self.postMessage({ crash: lastLine(error) });
      }
    };
    self.postMessage({ ready: true });
  },
  (error) => self.postMessage({ failure: lastLine(error) }),
);
