// The buttons with which pairs and samples are decided on.

const LABELS = ["benign", "malignant", "normal", "unknown"];

const unitOf = (frame) => frame.unit ?? frame.id;

// An element that `update` keeps true to the decisions.
function live(node, update) {
  node.classList.add("live");
  node.addEventListener("decided", update);
  update();
  return node;
}

// Pressing it again undoes the decision.
function toggle(row, action, done) {
  const pressed = () => standing(row)?.decision === row.decision;
  const onclick = () => (pressed() ? undo(standing(row)) : decide(row));
  const button = element("button", { class: row.decision, onclick });
  return live(button, () => {
    button.setAttribute("aria-pressed", pressed());
    button.textContent = pressed() ? done : action;
  });
}

// `a` and `b` are stills or whole series, each with its name and patient.
function pairControls(a, b, identical, noun) {
  const button = (decision, action, done) => toggle(rowAbout(decision, a.name, b.name), action, done);
  const twoPatients = a.patient && b.patient && a.patient !== b.patient;
  return element(
    "div",
    { class: "decide" },
    identical
      ? element("p", { class: "quiet" }, "Identical pixels always stay together.")
      : [button("confirm", `Confirm ${noun}`, "Confirmed"), button("reject", `Reject ${noun}`, "Rejected")],
    twoPatients && button("merge", "Merge patients", "Merged"),
  );
}

function labelChoice(name) {
  const row = rowAbout("relabel", name);
  const options = LABELS.map((label) => element("option", { value: label }, `Now ${label}`));
  const none = element("option", { value: "" });
  const onchange = () => (select.value ? decide({ ...row, label: select.value }) : undo(standing(row)));
  const select = element("select", { "aria-label": `Relabel ${name}`, onchange }, none, options);
  return live(select, () => {
    select.value = standing(row)?.label ?? "";
    none.textContent = select.value ? "As in the files" : "Relabel…";
    select.classList.toggle("relabel", select.value !== "");
  });
}

function reasonField(exclusion) {
  const oninput = () => decide({ ...standing(exclusion), note: input.value.trim() });
  const input = element("input", { type: "text", placeholder: "Reason", "aria-label": "Reason", oninput });
  return live(input, () => {
    if (input !== document.activeElement) input.value = standing(exclusion)?.note ?? "";
  });
}

// A frame with the controls of its still, or of its whole series.
function decidable(frame, figure = frameFigure(frame)) {
  const name = unitOf(frame);
  const exclusion = rowAbout("exclude", name);
  const exclude = toggle(exclusion, frame.unit ? "Exclude series" : "Exclude", "Excluded");
  const keep = toggle(rowAbout("keep", name), frame.unit ? "Keep series" : "Keep", "Kept");
  keep.title = "Use it even if a copy of it is excluded or preferred, or if it cannot be compared";
  const controls = element("div", { class: "decide" }, exclude, keep, labelChoice(name));
  live(controls, () => {
    const reason = controls.querySelector("input");
    if (!standing(exclusion)) reason?.remove();
    else if (!reason) controls.append(reasonField(exclusion));
  });
  return element("div", { class: "sample" }, figure, controls);
}
