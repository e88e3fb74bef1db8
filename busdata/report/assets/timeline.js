// Linked series as bars on one scale of frames, with a ribbon for each stretch that two of them share.

const LANE = 66; // pixels from one bar to the next
const BAR = 14;
const STILL_SIDE = 14;
const LABELLED_STRETCHES = 4; // more numbers than this would run into each other
const [DRIFT_FRAMES, DRIFT_SHARE] = [2, 0.1]; // lengths closer than this may differ by their blurred ends alone

const isStill = (unit) => unit.first === null;
const span = (from, to) => (from === to ? `${from}` : `${from}–${to}`);
const percent = (position) => `${position}%`;

// A stretch's first and last frame in each of its link's two units.
const sidesOf = (link, [aFirst, aLast, bFirst, bLast]) => [[link.a, aFirst, aLast], [link.b, bFirst, bLast]];

function describeTiming([aFirst, aLast, bFirst, bLast]) {
  const [shift, drift] = [Math.abs(bFirst - aFirst), Math.abs(bLast - bFirst) - (aLast - aFirst)];
  const changes = [
    bLast < bFirst && ", in reverse order",
    Math.abs(drift) > Math.max(DRIFT_FRAMES, DRIFT_SHARE * (aLast - aFirst)) && ", at another frame rate",
  ].filter(Boolean);
  return changes.join("") || (shift ? `, shifted by ${counted(shift, "frame")}` : "");
}

function describeLink({ a, b, stretches }) {
  const listed = stretches.slice(0, LABELLED_STRETCHES);
  const single = stretches.length === 1 && stretches[0][0] === stretches[0][1];
  const side = (unit, at) => [
    element("b", {}, unit.name),
    !isStill(unit) && ` frame${single ? "" : "s"} ${listed.map((ends) => span(ends[at], ends[at + 1])).join(", ")}`,
  ];
  const timing = stretches.length === 1 && !isStill(b) ? describeTiming(stretches[0]) : "";
  const more = stretches.length > listed.length ? `, and ${number(stretches.length - listed.length)} more` : "";
  return [...side(a, 0), single ? " matches " : " match ", ...side(b, 2), `${timing}${more}.`];
}

// Where the units of `links` lie: across in percent, and down in pixels. A still lies under the frame that it matches.
function layOut(links) {
  const units = distinct(links.flatMap((link) => [link.a, link.b]));
  const series = units.filter((unit) => !isStill(unit));
  const step = 100 / Math.max(...series.map((unit) => unit.last - unit.first + 1));
  const stills = new Map();
  const middle = (unit, frame) => (isStill(unit) ? (stills.get(unit) ?? 50) : (frame - unit.first + 0.5) * step);
  for (const { a, b, stretches } of links) {
    if (isStill(b) && !stills.has(b)) stills.set(b, middle(a, stretches[0][0]));
  }
  // The outer edges of two frames, in their own order.
  const edges = (unit, from, to) => {
    const half = isStill(unit) ? 0 : (to < from ? -step : step) / 2;
    return [middle(unit, from) - half, middle(unit, to) + half];
  };
  return { units, middle, edges, level: (unit) => (units.indexOf(unit) + 0.5) * LANE };
}

function band([from, to], level, attributes) {
  const [x, width] = [Math.min(from, to), Math.abs(to - from)].map(percent);
  return shape("rect", { x, width, y: level - BAR / 2, height: BAR, ...attributes });
}

function bar(unit, { middle, edges, level }) {
  const y = level(unit);
  if (isStill(unit)) {
    const square = { x: percent(middle(unit)), y, width: STILL_SIDE, height: STILL_SIDE };
    return shape("rect", { class: "still", ...square, transform: `translate(${-STILL_SIDE / 2} ${-STILL_SIDE / 2})` });
  }
  const ends = edges(unit, unit.first, unit.last);
  return [
    band(ends, y, { class: "bar" }),
    shape("text", { class: "first", x: 0, dx: -8, y }, `${unit.first}`),
    shape("text", { class: "last", x: percent(ends[1]), dx: 8, y }, `${unit.last}`),
  ];
}

// From the edge of a bar that faces the other unit of its link, `distance` pixels from its middle.
function facing(link, unit, level, distance) {
  return level(unit) + Math.sign(level(link.a) + level(link.b) - 2 * level(unit)) * distance;
}

// The ribbon of a reversed stretch crosses itself.
function ribbon(link, stretch, { edges, level }) {
  const [a, b] = sidesOf(link, stretch).map(([unit, from, to]) =>
    edges(unit, from, to).map((x) => `${x} ${facing(link, unit, level, BAR / 2)}`),
  );
  return shape("path", { class: "ribbon", d: `M${a[0]}L${a[1]}L${b[1]}L${b[0]}Z` });
}

function marks(link, stretch, { edges, level }) {
  return sidesOf(link, stretch).flatMap(([unit, from, to]) => {
    if (isStill(unit)) return [];
    const ends = edges(unit, from, to);
    const place = { x: percent((ends[0] + ends[1]) / 2), y: facing(link, unit, level, -BAR - 3) };
    const numbers = link.stretches.length <= LABELLED_STRETCHES && shape("text", place, span(from, to));
    return [band(ends, level(unit), { class: "shared" }), numbers];
  });
}

function laneTitle(unit) {
  const extent = isStill(unit) ? "still" : counted(unit.length, "frame");
  const details = [extent, unit.patient && `patient ${unit.patient}`].filter(Boolean).map((fact) => ` · ${fact}`);
  const label = element("b", {}, unit.label ?? "no label");
  return element(
    "div",
    { title: [unit.name, ...details].join("") },
    element("p", {}, unit.name),
    element("p", {}, label, element("span", { class: "quiet" }, details)),
  );
}

// `choose(link)` answers a click. `point(link, pair)` lights up a link, and the two frames of one of its pairs.
function timeline(links, choose) {
  const layout = layOut(links);
  const height = layout.units.length * LANE;
  const layer = (draw) => links.map((link) =>
    shape("g", { onclick: () => choose(link) }, link.stretches.flatMap((stretch) => draw(link, stretch, layout))));
  const [ribbons, shared, cursors] = [layer(ribbon), layer(marks), shape("g")];
  const stretched = shape("svg", { class: "hues", viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none" }, ribbons);
  const bars = layout.units.flatMap((unit) => bar(unit, layout));
  const parts = [stretched, ...bars, shape("g", { class: "hues" }, shared), cursors];
  const chart = shape("svg", { height, role: "img", "aria-label": "Timeline" }, parts);
  const titles = layout.units.map(laneTitle);
  for (const [at, unit] of layout.units.entries()) {
    titles[at].addEventListener("click", () => choose(links.find((link) => link.a === unit || link.b === unit)));
  }

  function cursor(link, pair, end) {
    const frame = audit.frames[pair[end]];
    const unit = frame.unit === link.a.name ? link.a : link.b;
    return shape("circle", { class: end, cx: percent(layout.middle(unit, frame.frame)), cy: layout.level(unit), r: 5 });
  }

  function point(link, pair) {
    for (const at of links.keys()) {
      for (const part of [ribbons[at], shared[at]]) part.classList.toggle("chosen", links[at] === link);
    }
    cursors.replaceChildren(cursor(link, pair, "a"), cursor(link, pair, "b"));
  }

  return { node: element("div", { class: "timeline" }, element("div", { class: "lanes" }, titles), chart), point };
}
