// The card of a group, and the card of a finding outside the groups.

const NOTES_PER_PAGE = 4;

const kindsOf = (group) => distinct(group.pairs.map((pair) => pair.kind));
const checksOf = (group) => distinct(group.findings.map((finding) => finding.check));

function checkTag(check) {
  const { title, severity } = audit.checks[check];
  return element("span", { class: `tag ${severity}` }, title);
}

function evidence(pair) {
  const measures = [
    audit.aligned && pair.kind !== "identical" && `similarity ${pair.score.toFixed(2)}`,
    pair.overlap !== null && `${Math.round(pair.overlap * 100)}% overlap`,
    pair.mask_dice !== null && `mask Dice ${pair.mask_dice.toFixed(2)}`,
  ].filter(Boolean);
  return [
    overlay(pair),
    element("p", {}, element("b", {}, `Overlay: ${KINDS[pair.kind].toLowerCase()}`)),
    element("p", {}, measures.join(" · ")),
    element("p", { class: "quiet" }, describeAlignment(pair)),
    element("p", { class: "a" }, audit.frames[pair.a].id),
    element("p", { class: "b" }, audit.frames[pair.b].id),
  ];
}

// The frames side by side, with the evidence for one pair. `sought` is a frame to begin with.
function comparison(group, sought) {
  const figures = new Map();
  let shown;

  function mark() {
    for (const [place, figure] of figures) figure.className = { [shown?.a]: "a", [shown?.b]: "b" }[place] ?? "";
  }

  function choose(place) {
    pairs.reveal(group.pairs.findIndex((pair) => pair.a === place || pair.b === place));
  }

  const frames = paged(group.frames, audit.framesPerPage, "Images", (place) => {
    const onkeydown = (event) => event.key === "Enter" && choose(place);
    const attributes = { role: "button", tabindex: 0, onclick: () => choose(place), onkeydown };
    figures.set(place, frameFigure(audit.frames[place], attributes));
    mark();
    return figures.get(place);
  });
  const pairs = paged(group.pairs, 1, "Pair", (pair) => {
    shown = pair;
    mark();
    return element("div", {}, evidence(pair));
  });

  if (sought !== undefined) {
    frames.reveal(group.frames.indexOf(sought));
    choose(sought);
  }
  frames.node.className = group.frames.length > 2 ? "members many" : "members";
  pairs.node.className = "evidence";
  return element("div", { class: "comparison" }, frames.node, pairs.node);
}

function groupCard(group, sought) {
  const datasets = distinct(group.frames.map((place) => audit.frames[place].dataset));
  const header = element(
    "header",
    {},
    element("h3", {}, `Group ${group.number}`),
    element("span", { class: "quiet" }, counted(group.frames.length, "image")),
    kindsOf(group).map((kind) => element("span", { class: "tag" }, KINDS[kind])),
    datasets.length > 1 && element("span", { class: "tag" }, `Across ${datasets.length} datasets`),
    checksOf(group).map(checkTag),
  );
  const notes = paged(group.findings, NOTES_PER_PAGE, "Findings", findingNote);
  return element("article", {}, header, notes.node, comparison(group, sought));
}

function findingNote({ message }) {
  return element("p", { class: "note" }, message);
}

function findingCard(finding) {
  const frames = finding.frames.map((place) => audit.frames[place]).filter((frame) => frame.picture !== null);
  return element(
    "article",
    {},
    element("header", {}, checkTag(finding.check)),
    findingNote(finding),
    frames.length
      ? element("div", { class: "pictures" }, frames.map((frame) => frameFigure(frame)))
      : element("p", { class: "note quiet" }, finding.place),
  );
}
