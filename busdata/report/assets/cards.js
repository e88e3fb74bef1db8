// The card of a group, and the card of a finding outside the groups.

const NOTES_PER_PAGE = 4;
const LINKS_PER_PAGE = 5; // of one timeline; page.css has as many hues

const checksOf = (group) => distinct(group.findings.map((finding) => finding.check));

function checkTag(check) {
  const { title, severity } = audit.checks[check];
  return element("span", { class: `tag ${severity}` }, title);
}

function evidence(pair) {
  const measures = facts(
    pair.score === null && "Confirmed by a decision, not detected",
    audit.aligned && pair.kind !== "identical" && pair.score !== null && `similarity ${pair.score.toFixed(2)}`,
    pair.overlap !== null && `${Math.round(pair.overlap * 100)}% overlap`,
    pair.mask_dice !== null && `mask Dice ${pair.mask_dice.toFixed(2)}`,
  );
  return [
    overlay(pair),
    element("p", {}, element("b", {}, `Overlay: ${KINDS[pair.kind].toLowerCase()}`)),
    element("p", {}, measures),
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
    return decidable(audit.frames[place], figures.get(place));
  });
  const pairs = paged(group.pairs, 1, "Pair", (pair) => {
    shown = pair;
    mark();
    const [a, b] = [audit.frames[pair.a], audit.frames[pair.b]].map(({ id, patient }) => ({ name: id, patient }));
    return element("div", {}, evidence(pair), pairControls(a, b, pair.kind === "identical", "pair"));
  });

  if (sought !== undefined) {
    frames.reveal(group.frames.indexOf(sought));
    choose(sought);
  }
  frames.node.className = group.frames.length > 2 ? "members many" : "members";
  pairs.node.className = "evidence";
  return element("div", { class: "comparison" }, frames.node, pairs.node);
}

// One pair of a link: its two frames, and the evidence. `wrap(frame, figure)` may add to each figure.
function example(pair, wrap = (frame, figure) => figure) {
  const ends = [["a", audit.frames[pair.a]], ["b", audit.frames[pair.b]]];
  const figures = ends.map(([end, frame]) => wrap(frame, frameFigure(frame, { class: end })));
  const members = element("div", { class: "members" }, element("div", { class: "items" }, figures));
  return element("div", { class: "comparison" }, members, element("div", { class: "evidence" }, evidence(pair)));
}

// A timeline of a few links, above the examples of the chosen one.
function linkedSeries(links, first) {
  const { node, point } = timeline(links, choose);
  const lines = links.map((link) => element("button", { onclick: () => choose(link) }, describeLink(link)));
  const rows = links.map((link, at) =>
    element("div", {}, lines[at], pairControls(link.a, link.b, link.identical, "link")));
  const examples = element("div");

  function choose(link) {
    const draw = (pair) => {
      point(link, pair);
      return example(pair, decidable);
    };
    examples.replaceChildren(paged(link.pairs, 1, "Example", draw).node);
    lines.forEach((line, at) => line.setAttribute("aria-pressed", links[at] === link));
  }

  choose(links.includes(first) ? first : links[0]);
  return element("div", {}, node, element("div", { class: "links hues" }, rows), examples);
}

// `sought` is a frame whose link to begin with.
function timelines(group, sought) {
  const links = group.links.map((link) => ({ ...link, a: group.units[link.a], b: group.units[link.b] }));
  const found = links.findIndex((link) => link.pairs.some((pair) => pair.a === sought || pair.b === sought));
  const sheets = [];
  for (let at = 0; at < links.length; at += LINKS_PER_PAGE) sheets.push(links.slice(at, at + LINKS_PER_PAGE));
  const pages = paged(sheets, 1, "Timeline", (sheet) => linkedSeries(sheet, links[found]));
  if (found >= LINKS_PER_PAGE) pages.reveal(Math.floor(found / LINKS_PER_PAGE));
  return pages.node;
}

function extent(group) {
  if (!group.links) return counted(group.frames.length, "image");
  const stills = group.units.filter(isStill).length;
  return `${number(group.units.length - stills)} series${stills ? ` and ${counted(stills, "still")}` : ""}`;
}

function groupCard(group, sought) {
  const datasets = distinct(group.frames.map((place) => audit.frames[place].dataset));
  const header = element(
    "header",
    {},
    element("h3", {}, `Group ${group.number}`),
    element("span", { class: "quiet" }, extent(group)),
    group.kinds.map((kind) => element("span", { class: "tag" }, KINDS[kind])),
    datasets.length > 1 && element("span", { class: "tag" }, `Across ${datasets.length} datasets`),
    checksOf(group).map(checkTag),
  );
  // The timeline words what each two units share.
  const findings = group.findings.filter((finding) => finding.check !== "shared-frames");
  const notes = paged(findings, NOTES_PER_PAGE, "Findings", findingNote);
  return element("article", {}, header, notes.node, (group.links ? timelines : comparison)(group, sought));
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
      ? element("div", { class: "pictures" }, frames.map((frame) => decidable(frame)))
      : element("p", { class: "note quiet" }, finding.place),
  );
}
