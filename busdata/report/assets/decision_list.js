// The list of all decisions, and the button that saves them.

const DECISIONS_PER_PAGE = 12;

// By still, frame and series. A series is pictured by the last of its frames that the page holds.
const pictured = new Map(audit.frames.flatMap((frame) => [[frame.id, frame], [unitOf(frame), frame]]));

function describeDecision({ decision, label }) {
  if (decision === "relabel") return `Relabelled ${label}`;
  return { confirm: "Confirmed", reject: "Rejected", exclude: "Excluded", keep: "Kept", merge: "Merged" }[decision];
}

function progress(row) {
  if (!made.has(topicOf(row))) return row.applies ? "Applied" : "Not applied";
  return row.saved ? "Saved, not yet audited" : "Not saved";
}

function decisionLine(row) {
  const names = [row.sample, row.other].filter(Boolean);
  const frames = names.map((name) => pictured.get(name)).filter((frame) => frame && frame.picture !== null);
  const restore = () => decide({ ...row, undone: "" });
  return element(
    "div",
    { class: row.undone ? "decision undone" : "decision" },
    element("span", { class: `tag ${row.decision}` }, row.undone ? "Undone" : describeDecision(row)),
    element("div", { class: "thumbnails" }, frames.map(framePicture)),
    element(
      "div",
      {},
      row.undone && element("p", { class: "quiet" }, `No longer ${describeDecision(row).toLowerCase()}:`),
      names.map((name) => element("p", {}, name)),
      row.note && element("p", { class: "quiet" }, row.note),
      row.problem && element("p", { class: "warning" }, row.problem),
    ),
    element("span", { class: "quiet" }, progress(row)),
    element("button", { onclick: row.undone ? restore : () => undo(row) }, row.undone ? "Redo" : "Undo"),
  );
}

// Those in doubt lead, and then the newest. An undone one is listed until an audit has taken that in.
const firstListed = new Map();
function listedRows() {
  const rows = allRows().filter((row) => !row.undone || made.has(topicOf(row)));
  for (const row of rows) {
    if (!firstListed.has(topicOf(row))) firstListed.set(topicOf(row), row.problem ? "~" : row.time);
  }
  const rank = (row) => firstListed.get(topicOf(row));
  return rows.sort((a, b) => (rank(a) < rank(b)) - (rank(a) > rank(b)));
}

let decisionList;

live(byId("decision-list"), () => {
  const rows = listedRows();
  const waiting = unsaved().length;
  const first = decisionList?.first() ?? 0;
  decisionList = paged(rows, DECISIONS_PER_PAGE, "Decisions", decisionLine);
  decisionList.reveal(first);
  const none = element("p", { class: "quiet" }, "None yet.");
  byId("decision-list").replaceChildren(rows.length ? decisionList.node : none);
  byId("decision-count").textContent = counted(rows.filter((row) => !row.undone).length, "decision");
  byId("save").textContent = `Save decisions.csv${waiting ? ` (${number(waiting)} new)` : ""}`;
  byId("saving").hidden = !allRows().length;
  byId("save").classList.toggle("waiting", waiting > 0);
  byId("hand-in").hidden = !made.size || waiting > 0;
  byId("forgetful").hidden = remembered;
});
byId("save").addEventListener("click", save);
