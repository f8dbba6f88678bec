// A string, like the style sheet. It does the one thing that htmx does not: it keeps the keyboard's place.
export const PAGE_SCRIPT = String.raw`
const CONTROLS = "a[href], button, input, select, textarea";
/** The control that last had the focus in each dialog, by its label, and in the page itself. */
const places = new Map();
let shown = "";

const topDialog = () => [...document.querySelectorAll(".dialog")].at(-1);
const layerOf = (dialog) => (dialog ? dialog.getAttribute("role") + dialog.getAttribute("aria-label") : "");
const keyOf = (control) => ["id", "hx-post", "href", "aria-label"].map((name) => control.getAttribute(name)).join();

/** Updates replace whole regions, so a control may live on only as its twin. */
function twinOf(control, within) {
  if (!control || control.isConnected) return control;
  return [...within.querySelectorAll(CONTROLS)].find((other) => keyOf(other) === keyOf(control));
}

function settleFocus() {
  const dialog = topDialog();
  const layer = layerOf(dialog);
  for (const part of document.body.children)
    part.inert = dialog !== undefined && !part.contains(dialog) && part.id !== "overlay";
  const place = places.get(layer);
  const hasMoved = layer !== shown;
  if (hasMoved && shown && ![...document.querySelectorAll(".dialog")].some((open) => layerOf(open) === shown))
    places.delete(shown);
  shown = layer;
  const isLost = document.activeElement === document.body && place && !place.isConnected;
  if (!hasMoved && !isLost) return;
  const twin = twinOf(place, dialog ?? document);
  const start = dialog
    ? (dialog.querySelector("[autofocus]") ?? (hasMoved ? dialog.querySelector(CONTROLS) : dialog))
    : [...document.querySelectorAll(".scroll")].at(-1);
  (twin ?? start).focus({ preventScroll: !hasMoved || !dialog });
}

document.addEventListener("focusin", ({ target }) => places.set(layerOf(target.closest(".dialog")), target));

document.addEventListener("keydown", (event) => {
  const dialog = topDialog();
  if (!dialog || event.isComposing) return;
  if (event.key === "Escape") {
    event.preventDefault();
    dialog.querySelector("[data-dismiss]").click();
  } else if (event.key === "Tab") {
    const controls = [...dialog.querySelectorAll(CONTROLS)];
    if (event.shiftKey) controls.reverse();
    if (controls.slice(0, -1).includes(document.activeElement)) return;
    event.preventDefault();
    controls[0].focus();
  }
});

new MutationObserver(settleFocus).observe(document.body, { childList: true, subtree: true });
settleFocus();
`;
