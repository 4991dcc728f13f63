// The server does all the reading. What it sends goes into the page as text nodes, never as markup.

const TYPING_PAUSE_MS = 150;
const COPIED_MS = 1500;
const MOST_OPEN = 3;
// More than the server takes. A browser shows the refusal only once it has sent everything, so a huge file is cut.
const MOST_SENT = 2 ** 25;

const byId = (id) => document.getElementById(id);
const stream = byId("stream");
const invitation = stream.placeholder;
let request = new AbortController();
let typing;
// A text area turns each CR into a line feed, and would so mend or break a stream. This is its text with the CRs kept.
let exact = "";

const asShown = (text) => text.replace(/\r\n?/g, "\n");

function exactPlace(shownPlace) {
  let place = shownPlace;
  for (const { index } of exact.matchAll(/\r\n/g)) {
    if (index >= place) break;
    place += 1;
  }
  return place;
}

function replaceExact(start, end, text) {
  exact = exact.slice(0, exactPlace(start)) + text + exact.slice(exactPlace(end));
}

// What an edit left alone at either end keeps its CRs.
function followEdit() {
  const [before, after] = [asShown(exact), stream.value];
  const most = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < most && before[head] === after[head]) head += 1;
  while (head + tail < most && before.at(-1 - tail) === after.at(-1 - tail)) tail += 1;
  replaceExact(head, before.length - tail, after.slice(head, after.length - tail));
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

async function copy(button, text) {
  button.textContent = await navigator.clipboard.writeText(text).then(() => "Copied", () => "Not allowed");
  setTimeout(() => (button.textContent = "Copy"), COPIED_MS);
}

function selectLine(number) {
  const lines = exact.split(/(?<=\n)/).map(asShown);
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length, 0);
  stream.focus();
  stream.setSelectionRange(start, start + (lines[number - 1] ?? "").replace(/\n$/, "").length);
  stream.scrollTo(0, (number - 1) * parseFloat(getComputedStyle(stream).lineHeight) - stream.clientHeight / 2);
}

function lineLink(number) {
  // A file's lines are not in the text area.
  return stream.value
    ? element("button", { className: "line", onclick: () => selectLine(number) }, `line ${number}`)
    : element("span", {}, `line ${number}`);
}

function finding({ kind, severity, message, lines }) {
  const place = element("div", { className: "place" }, element("code", {}, kind), ...lines.map(lineLink));
  return element("li", { className: severity }, element("b", {}, severity), element("div", {}, message, place));
}

function section({ kind, title, shown, exact }) {
  const button = element("button", { className: "copy", onclick: () => copy(button, exact) }, "Copy");
  button.setAttribute("aria-label", `Copy ${title}`);
  const bar = element("div", { className: "bar" }, element("h3", {}, title), button);
  return element("section", { className: kind }, bar, element("pre", {}, shown || "(no arguments)"));
}

function card({ number, status, summary, findings, sections }, open) {
  const gist = summary.Error ?? sections.find(({ kind }) => kind === "text")?.shown ?? sections[0]?.title ?? "";
  const isWarned = status === "complete" && findings.some(({ severity }) => severity === "warning");
  const head = element(
    "summary",
    {},
    element("h2", {}, `Response ${number}`),
    element("span", { className: `status ${status}` }, status),
    ...(isWarned ? [element("span", { className: "status warning" }, "warning")] : []),
    element("span", { className: "gist" }, gist.slice(0, 200)),
  );
  const facts = Object.entries(summary).map(([label, value]) =>
    element("div", {}, element("dt", {}, label), element("dd", {}, value)),
  );
  const problems = element("ul", { className: "problems" }, ...findings.map(finding));
  problems.setAttribute("aria-label", "Problems");
  const figures = element("dl", {}, ...facts);
  const opening = status === "complete" ? [figures, problems] : [problems, figures];
  const body = element("div", { className: "body" }, ...opening, ...sections.map(section));
  return element("details", { className: "response", open }, head, body);
}

function show({ headline, responses = [] }) {
  // Of many, only the first that went wrong is open, or else the first.
  const first = Math.max(0, responses.findIndex(({ status }) => status !== "complete"));
  const cards = responses.map((response, at) => card(response, responses.length <= MOST_OPEN || at === first));
  // The server puts commands between backticks.
  const parts = headline.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));
  byId("headline").replaceChildren(...parts);
  byId("responses").replaceChildren(...cards);
  byId("welcome").hidden = headline !== "";
}

// Each new input cancels the last, so that a slow answer never replaces a newer one.
async function attempt(work) {
  clearTimeout(typing);
  request.abort();
  const { signal } = (request = new AbortController());
  try {
    await work(signal);
  } catch {
    if (!signal.aborted) show({ headline: "The input could not be sent. Is `streamfold web` still running?" });
  }
}

async function read(body, signal) {
  const reply = await fetch("read", { method: "POST", body, signal });
  show(reply.ok ? await reply.json() : { headline: await reply.text() });
}

function readText() {
  stream.placeholder = invitation;
  attempt((signal) => (stream.value.trim() ? read(exact, signal) : show({ headline: "" })));
}

// A file goes as its own bytes: it may be compressed, or damaged in a way that decoding it here would hide.
function readFile(file) {
  stream.value = exact = "";
  stream.placeholder = `Showing ${file.name}.\n${invitation}`;
  attempt((signal) => read(file.slice(0, MOST_SENT), signal));
}

function setText(text) {
  stream.value = exact = text;
  readText();
}

stream.onpaste = ({ clipboardData }) => {
  const text = clipboardData.getData("text/plain");
  if (text) replaceExact(stream.selectionStart, stream.selectionEnd, text);
};
stream.oninput = () => {
  followEdit();
  clearTimeout(typing);
  typing = setTimeout(readText, TYPING_PAUSE_MS);
};
byId("sample").onclick = () => attempt(async (signal) => setText(await (await fetch("sample.ndjson", { signal })).text()));
byId("clear").onclick = () => {
  setText("");
  stream.focus();
};
byId("open").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  readFile(target.files[0]);
  // Otherwise choosing the same file again would be no change.
  target.value = "";
};
for (const button of byId("help").querySelectorAll(".copy")) {
  button.onclick = () => copy(button, button.parentElement.nextElementSibling.textContent);
}

document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) {
    event.preventDefault();
    stream.classList.add("dropping");
  }
};
document.ondragleave = () => stream.classList.remove("dropping");
document.ondrop = (event) => {
  stream.classList.remove("dropping");
  const { files } = event.dataTransfer;
  if (files.length === 0) return;
  event.preventDefault();
  if (files.length === 1) readFile(files[0]);
  else attempt(() => show({ headline: "Drop one file at a time. For several, use `streamfold inspect`." }));
};
