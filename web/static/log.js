// The log pane: numbered lines, with their roles marked.

import { count, element } from "./dom.js";

// Returns a function that gives, for a source and a line number, the action that reveals the line, if it is shown.
export function showLog(pane, logs) {
  const rows = new Map();
  pane.replaceChildren(...logs.map((log) => section(log, rows)));
  pane.scrollTop = 0;
  const first = pane.querySelector(".cause") ?? pane.querySelector(".error, .symptom");
  if (first && first.offsetTop > pane.clientHeight * 0.6) centre(pane, first);
  return (source, number) => {
    const row = rows.get(`${number}:${source}`);
    return row && (() => reveal(pane, row));
  };
}

function section({ name, total, lines }, rows) {
  const body = element("div.lines");
  body.style.setProperty("--digits", String(total).length);
  let previous = 0;
  for (const [number, text, role] of lines) {
    if (number > previous + 1) body.append(element("div.gap", `${count(number - previous - 1, "line")} not shown`));
    const row = element(
      role ? `div.line.${role}` : "div.line",
      element("span.number", String(number)),
      element("samp", role && element("b.role", role), element("span.text", text)),
    );
    rows.set(`${number}:${name}`, row);
    body.append(row);
    previous = number;
  }
  return element("section", element("h2", element("span", name), element("small", count(total, "line"))), body);
}

function centre(pane, row) {
  pane.scrollTop = row.offsetTop - pane.clientHeight / 3;
}

function reveal(pane, row) {
  centre(pane, row);
  pane.querySelector(".chosen")?.classList.remove("chosen");
  row.classList.add("chosen");
  row.scrollIntoView({ block: "nearest" });
}
