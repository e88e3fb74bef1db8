// What the user has decided: the rows that the audit honoured, and over them those made in this browser.

const STORAGE = `busdata decisions ${location.pathname}`;
const FORMULA = new RegExp(`^${audit.formula}`); // a spreadsheet would run such a cell; busdata drops the apostrophe again
const EMPTY_ROW = Object.fromEntries(audit.columns.map((column) => [column, ""]));

const pixelsCells = new Map(audit.pixelsCells);
const pixelsOf = (cell) => cell.split("-")[1];

// As Decision.topic: a later row on the same topic replaces an earlier one.
function topicOf(row) {
  const isPair = row.decision === "confirm" || row.decision === "reject";
  const verb = row.decision === "keep" ? "exclude" : row.decision;
  if (!isPair) return JSON.stringify([verb, ...[row.sample, row.other].sort()]);
  const ends = [pixelsOf(row.sample_pixels) ?? row.sample, pixelsOf(row.other_pixels) ?? row.other];
  return JSON.stringify(["pair", ...ends.sort()]);
}

const undoneFirst = [...audit.decisions].sort((a, b) => b.undone.length - a.undone.length);
const audited = new Map(undoneFirst.map((row) => [topicOf(row), row]));
let made = new Map(); // by topic; no audit has taken these in yet
let remembered = true; // whether they would survive a reload

// Browsers may refuse storage, as some do in a private window.
function withStorage(work) {
  try {
    work(localStorage);
  } catch {
    remembered = false;
  }
}

function recall() {
  withStorage((storage) => {
    if (!remembered) return;
    const rows = JSON.parse(storage.getItem(STORAGE) ?? "[]");
    made = new Map(rows.map((row) => [topicOf(row), row]));
    for (const [topic, row] of made) if (audited.get(topic)?.time >= row.time) made.delete(topic);
  });
}

function remember() {
  withStorage((storage) => storage.setItem(STORAGE, JSON.stringify([...made.values()])));
  announce();
}

function announce() {
  for (const node of document.querySelectorAll(".live")) node.dispatchEvent(new Event("decided"));
}

const latest = (topic) => made.get(topic) ?? audited.get(topic);
const allRows = () => [...new Map([...audited, ...made]).values()];
const unsaved = () => [...made.values()].filter((row) => !row.saved);

// A row about one or two stills or series, with the pixels that this page shows.
function rowAbout(decision, sample, other = "") {
  const pixels = { sample_pixels: pixelsCells.get(sample), other_pixels: pixelsCells.get(other) ?? "" };
  return { ...EMPTY_ROW, decision, sample, other, ...pixels };
}

// The decision in force on a row's topic, if there is one.
function standing(row) {
  const found = latest(topicOf(row));
  return found?.applies && !found.undone ? found : undefined;
}

// Its time is after that of the row that it replaces, whatever the clock of the person who made that one.
function decide(row) {
  const topic = topicOf(row);
  const before = latest(topic);
  const time = new Date(Math.max(Date.now(), (Date.parse(before?.time) || 0) + 1)).toISOString();
  made.delete(topic);
  made.set(topic, { applies: true, problem: "", ...row, time, extra: before?.extra ?? {}, saved: false });
  remember();
}

const undo = (row) => decide({ ...row, undone: "yes" });

function csv(rows) {
  const columns = distinct([...audit.columns, ...rows.flatMap((row) => Object.keys(row.extra))]);
  const cellOf = (row, column) => (audit.columns.includes(column) ? row : row.extra)[column] ?? "";
  const quoted = (cell) => `"${(FORMULA.test(cell) ? `'${cell}` : cell).replaceAll('"', '""')}"`;
  const lines = [columns, ...rows.map((row) => columns.map((column) => cellOf(row, column)))];
  return `\ufeff${lines.map((line) => `${line.map(quoted).join(",")}\r\n`).join("")}`;
}

// The file holds the earlier decisions too, so it is complete by itself.
function save() {
  const href = URL.createObjectURL(new Blob([csv(allRows())], { type: "text/csv" }));
  element("a", { href, download: "decisions.csv" }).click();
  for (const row of made.values()) row.saved = true;
  remember();
}

recall();
remember();
addEventListener("storage", () => {
  recall();
  announce();
});
addEventListener("beforeunload", (event) => !remembered && unsaved().length && event.preventDefault());
