// The evidence for a pair: frame b, brought by the pair's transform onto frame a.

const OVERLAY_SIDE = 480; // pixels; previews are no larger
const UNSHARED_BRIGHTNESS = 0.45; // dims what only frame a shows
const BLINK_MILLISECONDS = 600;

// From the pixels of a to those of b. A pair that was never aligned is stretched edge to edge.
function pairMatrix(pair) {
  const [a, b] = [audit.frames[pair.a], audit.frames[pair.b]];
  const [across, down] = [b.width / a.width, b.height / a.height];
  const [xx, xy, x, yx, yy, y] = pair.transform ?? [across, 0, (across - 1) / 2, 0, down, (down - 1) / 2];
  return new DOMMatrix([xx, yx, xy, yy, x, y]);
}

// What was done to a to give b, in words.
function describeAlignment(pair) {
  if (!pair.transform) return pair.kind === "identical" ? "" : "Not aligned: only stretched to one size.";
  const { a, b, c, d } = pairMatrix(pair);
  const [across, down] = [Math.hypot(a, b), Math.hypot(c, d)];
  const turn = Math.round(Math.abs((Math.atan2(c, d) * 180) / Math.PI));
  const scales = distinct([across, down].map((scale) => `${Math.round(scale * 100)}%`));
  const changes = [
    a * d < b * c && "mirrored",
    turn >= 2 && `turned by ${turn}°`,
    [across, down].some((scale) => Math.abs(scale - 1) > 0.03) && `resized to ${scales.join(" × ")}`,
  ].filter(Boolean);
  return changes.length ? `The green image is ${changes.join(", ")}.` : "";
}

async function layer(frame, matrix, canvas) {
  const image = element("img", { src: pictureUrl(frame) });
  await image.decode();
  const context = element("canvas", { width: canvas.width, height: canvas.height }).getContext("2d");
  context.setTransform(matrix);
  context.drawImage(image, ...Object.values(bounds(frame)));
  return context.getImageData(0, 0, canvas.width, canvas.height).data;
}

// The grey of a that has the same rank as each grey of b, so that a change of gain or gamma adds no colour.
function matchGreys(a, b) {
  const [countsA, countsB] = [new Uint32Array(256), new Uint32Array(256)];
  for (let at = 0; at < a.length; at += 4) {
    if (b[at + 3] < 255) continue;
    countsA[a[at]] += 1;
    countsB[b[at]] += 1;
  }
  let [grey, belowA, belowB] = [0, 0, 0];
  return countsB.map((count) => {
    while (grey < 255 && belowA + countsA[grey] < belowB + count / 2) belowA += countsA[grey++];
    belowB += count;
    return grey;
  });
}

// `edge` is the share of the width that shows a, with b beyond it; null blends the two.
function compose({ a, b, greys }, edge, { width, height }) {
  const result = new ImageData(width, height);
  const pixels = result.data;
  for (let at = 0; at < pixels.length; at += 4) {
    let [magenta, green] = [a[at], greys[b[at]]];
    if (b[at + 3] < 255) magenta = green = a[at] * UNSHARED_BRIGHTNESS;
    else if (edge !== null) magenta = green = (at / 4) % width < edge * width ? magenta : green;
    pixels[at] = pixels[at + 2] = magenta;
    pixels[at + 1] = green;
    pixels[at + 3] = 255;
  }
  return result;
}

function strokeOutlines(context, frame, matrix, colour) {
  const path = new Path2D();
  for (const points of frame.outlines) path.addPath(new Path2D(`M${points.join(" ")}Z`), matrix);
  context.strokeStyle = getComputedStyle(document.documentElement).getPropertyValue(colour);
  context.lineWidth = 2;
  context.stroke(path);
}

// A canvas, and `draw(edge)`, which paints it as `compose` describes.
function overlayCanvas(pair) {
  const [frameA, frameB] = [audit.frames[pair.a], audit.frames[pair.b]];
  const scale = OVERLAY_SIDE / Math.max(frameA.width, frameA.height);
  const [width, height] = [frameA.width, frameA.height].map((side) => Math.round(side * scale) || 1);
  const canvas = element("canvas", { width, height, role: "img", "aria-label": "The two images overlaid" });
  const fromA = new DOMMatrix().scale(scale).translate(0.5, 0.5);
  const fromB = fromA.multiply(pairMatrix(pair).inverse());
  const layers = Promise.all([layer(frameA, fromA, canvas), layer(frameB, fromB, canvas)])
    .then(([a, b]) => ({ a, b, greys: matchGreys(a, b) }));

  async function draw(edge) {
    const context = canvas.getContext("2d");
    context.putImageData(compose(await layers, edge, canvas), 0, 0);
    if (byId("outlines").checked) {
      if (edge !== 0) strokeOutlines(context, frameA, fromA, "--a");
      if (edge !== 1) strokeOutlines(context, frameB, fromB, "--b");
    }
    canvas.dataset.drawn = edge ?? "blend";
  }

  return { canvas, draw };
}

function overlay(pair) {
  if ([pair.a, pair.b].some((place) => audit.frames[place].picture === null)) return null;
  const { canvas, draw } = overlayCanvas(pair);
  const wipe = element("input", { type: "range", min: 0, max: 1, step: 0.01, value: 0.5, "aria-label": "Wipe" });
  const edges = { Blend: () => null, Blink: () => ++blinks % 2, Wipe: () => Number(wipe.value) };
  const buttons = Object.keys(edges).map((name) => element("button", { onclick: () => choose(name) }, name));
  let [mode, blinks, timer] = ["Blend", 0, undefined];

  function choose(name) {
    mode = name;
    for (const button of buttons) button.setAttribute("aria-pressed", button.textContent === mode);
    draw(edges[mode]());
    clearTimeout(timer);
    if (mode === "Blink") timer = setTimeout(() => canvas.isConnected && choose(mode), BLINK_MILLISECONDS);
  }

  wipe.addEventListener("input", () => choose("Wipe"));
  canvas.addEventListener("redraw", () => choose(mode));
  choose(mode);
  return element("div", {}, canvas, element("div", { class: "controls" }, buttons, wipe));
}
