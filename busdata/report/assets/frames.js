// One frame: its picture, the outlines of its lesions, and its caption.

const pictures = byId("pictures").textContent.split(" ");
const pictureUrl = (frame) => `data:image/jpeg;base64,${pictures[frame.picture]}`;

// Coordinates count from the centre of the first pixel, so a frame begins half a pixel before zero.
const bounds = ({ width, height }) => ({ x: -0.5, y: -0.5, width, height });

function framePicture(frame) {
  if (frame.picture === null) {
    return element("p", { class: "picture" }, frame.width ? "No room for this picture" : "Unreadable");
  }
  return shape(
    "svg",
    { class: "picture", viewBox: Object.values(bounds(frame)).join(" "), role: "img", "aria-label": frame.id },
    shape("image", { ...bounds(frame), href: pictureUrl(frame), preserveAspectRatio: "none" }),
    frame.outlines.map((points) => shape("polygon", { points: points.join(" ") })),
  );
}

function frameFigure(frame, attributes = {}) {
  const details = facts(
    element("b", {}, frame.label ?? "no label"),
    frame.unit && `frame ${frame.frame}`,
    frame.patient && `patient ${frame.patient}`,
    frame.width && `${frame.width} × ${frame.height}`,
  );
  const caption = element("figcaption", {}, element("p", { class: "name" }, frame.id), details);
  return element("figure", attributes, framePicture(frame), caption);
}
