// Takes logs from the form, the clipboard, a drop or an example, and shows the answer.

import { Analyser } from "./analyser.js";
import { setCopyText } from "./copy.js";
import { showLog } from "./log.js";
import { showReport } from "./report.js";

const MOST_EDITABLE = 200_000; // characters: laying out much more in a text box freezes the page
const STATES = {
  loading: "Loading the analyser. You can paste meanwhile.",
  queued: "Loading the analyser. Your log is next.",
  ready: "Ready.",
  working: "Reading the log…",
  failed: "The analyser did not load.",
};

const $ = (id) => document.getElementById(id);

const analyser = new Analyser({
  state(name, reason) {
    $("status").dataset.state = name;
    $("status").textContent = STATES[name];
    $("stop").hidden = name !== "working" && name !== "queued";
    $("retry").hidden = name !== "failed";
    if (name === "failed") {
      complain(`It needs a recent browser with WebAssembly, and all its files from this site (${reason}). ` +
        "The command gives the same answer: gpuwhy explain FILE");
    }
  },
  answer({ refusal, report, markdown, words, logs }) {
    if (refusal) return complain(refusal);
    $("answer").dataset.verdict = report.verdict;
    setCopyText($("copy-markdown"), markdown);
    setCopyText($("copy-json"), JSON.stringify(report, null, 2));
    if (history.state !== "answer") history.pushState("answer", "");
    showView("answer");
    showReport($("report"), report, words, showLog($("log"), logs));
  },
  crash: (message) => complain(`gpuwhy failed on this log, which is a bug worth reporting (${message}).`),
});

function complain(message) {
  $("problem").textContent = message;
  $("problem").hidden = !message;
  if (message) $("problem").scrollIntoView({ block: "nearest" });
}

function showView(name) {
  const answering = name === "answer" && Boolean($("answer").dataset.verdict);
  $("ask").hidden = answering;
  $("answer").hidden = !answering;
  $(answering ? "heading" : "text").focus({ preventScroll: true });
  window.scrollTo(0, 0);
}

function diagnose(files) {
  if (!files.length) return;
  complain("");
  showView("ask");
  analyser.diagnose([...files]);
}

function diagnoseText(text) {
  if (text.trim()) diagnose([new File([text], "log")]);
  else complain("Paste a log first, or choose a file or an example.");
}

async function diagnoseExample(name) {
  const response = await fetch(`examples/${name}`).catch(() => null);
  if (response?.ok) diagnose([new File([await response.blob()], name)]);
  else complain(`The example ${name} did not load. Check the connection, and try again.`);
}

// Text that lands in the box is left there, to be added to. Anything else is diagnosed at once.
function take(event, data) {
  const text = data.getData("text/plain");
  const files = event.type === "paste" && text.includes("\n") ? [] : data.files; // Editors copy a picture as well.
  if (!files.length && (!text || (event.target === $("text") && text.length <= MOST_EDITABLE))) return;
  event.preventDefault();
  if (files.length) return diagnose(files);
  if (event.target === $("text")) {
    const { value, selectionStart, selectionEnd } = $("text");
    return diagnoseText(value.slice(0, selectionStart) + text + value.slice(selectionEnd));
  }
  if (text.length <= MOST_EDITABLE && !$("text").value) $("text").value = text;
  diagnoseText(text);
}

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  diagnoseText($("text").value);
});
$("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("form").requestSubmit();
});
$("choose").addEventListener("click", () => $("files").click());
$("files").addEventListener("change", ({ target }) => {
  diagnose(target.files);
  target.value = "";
});
$("stop").addEventListener("click", () => {
  analyser.stop();
  $("text").focus();
});
$("retry").addEventListener("click", () => {
  complain("");
  analyser.restart();
  $("text").focus();
});
$("back").addEventListener("click", () => history.back());
for (const button of document.querySelectorAll("[data-example]")) {
  button.addEventListener("click", () => diagnoseExample(button.dataset.example));
}

history.replaceState(null, "");
window.addEventListener("popstate", () => showView(history.state));
document.addEventListener("paste", (event) => take(event, event.clipboardData));
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dropping"));
document.addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  if ([...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
    event.preventDefault();
    showView("ask");
    return complain("That is a folder. Drop the logs inside it, or a zip file of it.");
  }
  take(event, event.dataTransfer);
});
