// The filters, and the two lists that they narrow.

const GROUPS_PER_PAGE = 12;
const FINDINGS_PER_PAGE = 24;

// Case and accents are ignored: systems encode the accents of one file name differently.
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

const ofSeries = (item) => item.frames.some((place) => audit.frames[place].unit);

let frameTexts;

function findFrame(places, query) {
  frameTexts ??= audit.frames.map((frame) => plain(`${frame.id}\n${frame.unit ?? ""}\n${frame.patient ?? ""}`));
  return places.find((place) => frameTexts[place].includes(query));
}

function addOptions(select, values, title) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  for (const [value, count] of counts) select.add(new Option(`${title(value)} (${number(count)})`, value));
}

function showList(id, items, size, noun, draw) {
  const none = element("p", { class: "quiet" }, "None.");
  byId(id).replaceChildren(items.length ? paged(items, size, noun, draw).node : none);
}

function applyFilters() {
  const [query, kind, check] = [plain(byId("search").value.trim()), byId("kind").value, byId("check").value];
  const named = (item) => !query || findFrame(item.frames, query) !== undefined;
  const wanted = (item) => !byId("series").checked || ofSeries(item);
  const groups = audit.groups
    .filter(wanted)
    .filter((group) => (!kind || group.kinds.includes(kind)) && (!check || checksOf(group).includes(check)))
    .filter(named);
  const findings = audit.findings
    .filter(wanted)
    .filter((finding) => !kind && (!check || finding.check === check))
    .filter((finding) => named(finding) || plain(finding.place).includes(query));
  const card = (group) => groupCard(group, query ? findFrame(group.frames, query) : undefined);

  showList("group-list", groups, GROUPS_PER_PAGE, "Groups", card);
  showList("finding-list", findings, FINDINGS_PER_PAGE, "Findings", findingCard);
  byId("group-count").textContent = counted(groups.length, "group");
  byId("finding-count").textContent = counted(findings.length, "other finding");
  if (byId("groups").getBoundingClientRect().top < 0) byId("groups").scrollIntoView();
}

const allChecks = [...audit.groups.flatMap(checksOf), ...audit.findings.map((finding) => finding.check)];
addOptions(byId("kind"), audit.groups.flatMap((group) => group.kinds), (kind) => KINDS[kind]);
addOptions(byId("check"), allChecks, (check) => audit.checks[check].title);
byId("series").parentNode.hidden = !audit.frames.some((frame) => frame.unit);
for (const id of ["search", "kind", "check", "series"]) byId(id).addEventListener("input", applyFilters);
byId("outlines").addEventListener("input", () => {
  for (const canvas of document.querySelectorAll("canvas")) canvas.dispatchEvent(new Event("redraw"));
});
applyFilters();
