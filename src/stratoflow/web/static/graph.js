// Moving around a plan, and selecting and expanding its nodes.
import { on, show, whenDrawn } from "./page.js";

const READABLE = 0.72; // a large plan starts at this scale, from its top
const MARGIN = 16;
const STEPS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

let view = { key: null, x: 0, y: 0, scale: 1, isMoved: false };
let drag = null;

const canvas = () => document.querySelector(".canvas");
const opened = () => new URLSearchParams(location.search).getAll("open");
const nodes = () => [...document.querySelectorAll(".canvas [data-node]")];

function place(changes) {
  Object.assign(view, changes);
  canvas().firstElementChild.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
}

function move(across, down) {
  place({ x: view.x + across, y: view.y + down, isMoved: true });
}

function fit(least) {
  const { clientWidth, clientHeight } = canvas();
  const { offsetWidth, offsetHeight } = canvas().firstElementChild;
  const whole = Math.min((clientWidth - 2 * MARGIN) / offsetWidth, (clientHeight - 2 * MARGIN) / offsetHeight);
  const scale = Math.max(least, Math.min(1.1, whole));
  const y = Math.max(MARGIN, (clientHeight - offsetHeight * scale) / 2);
  place({ scale, y, x: (clientWidth - offsetWidth * scale) / 2, isMoved: !least });
}

function zoom(factor, x = canvas().clientWidth / 2, y = canvas().clientHeight / 2) {
  const scale = Math.min(2.5, Math.max(0.02, view.scale * factor));
  const ratio = scale / view.scale;
  place({ scale, x: x - (x - view.x) * ratio, y: y - (y - view.y) * ratio, isMoved: true });
}

const ZOOMS = { "+": () => zoom(1.25), "=": () => zoom(1.25), "-": () => zoom(0.8), 0: () => fit(0) };

function reveal(node) {
  const [inner, outer] = [node.getBoundingClientRect(), canvas().getBoundingClientRect()];
  const gap = (start, end) => Math.max(0, outer[start] + 48 - inner[start]) + Math.min(0, outer[end] - 48 - inner[end]);
  return [gap("left", "right"), gap("top", "bottom")];
}

// The layout changes, so the view follows the node.
async function toggle(id) {
  const box = () => nodes().find((node) => node.dataset.node === id)?.getBoundingClientRect();
  const before = box();
  view.isMoved = true;
  await show({ open: opened().includes(id) ? opened().filter((each) => each !== id) : [...opened(), id] });
  if (box()) move(before.x - box().x, before.y - box().y);
}

function settle() {
  if (!canvas()) return;
  if (view.key !== canvas().dataset.key) view = { key: canvas().dataset.key, isMoved: false };
  if (view.isMoved) place({});
  else {
    fit(READABLE);
    const [across] = reveal(nodes()[0]);
    if (canvas().firstElementChild.offsetWidth * view.scale > canvas().clientWidth) place({ x: view.x + across });
  }
  document.querySelector("[data-expand-all]").textContent = opened().length ? "Collapse all" : "Expand all";
}

whenDrawn(settle);
addEventListener("resize", settle);

on("click", "[data-zoom]", (button) => ZOOMS[button.dataset.zoom]());
on("click", "[data-toggle]", (control) => toggle(control.dataset.toggle));
on("click", "[data-node]", (node) => show({ node: [node.dataset.node] }));
on("click", "[data-expand-all]", () => show({ open: opened().length ? [] : nodes().map((node) => node.dataset.node) }));
on("focusin", ".canvas [data-node]:focus-visible", (node) => move(...reveal(node)));

on("keydown", ".canvas", (_, event) => {
  const id = event.target.dataset.node;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in STEPS) move(...STEPS[event.key]);
  else if (event.key in ZOOMS) ZOOMS[event.key]();
  else if (event.key === "Escape") show({ node: [] });
  else if (id && (event.key === "Enter" || event.key === " ")) show({ node: [id] });
  else if (id && event.key.toLowerCase() === "e") toggle(id);
  else return;
  event.preventDefault();
});

function wheel(element, event) {
  event.preventDefault();
  const { left, top } = element.getBoundingClientRect();
  const factor = Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 150);
  if (event.ctrlKey || event.metaKey) zoom(factor, event.clientX - left, event.clientY - top);
  else move(-event.deltaX, -event.deltaY);
}

on("wheel", ".canvas", wheel, { passive: false });
on("pointerdown", ".canvas", (_, event) => (drag = event.button ? null : { x: event.clientX, y: event.clientY }));
on("pointermove", ".canvas", (element, event) => {
  if (!drag || !event.buttons) return;
  const [across, down] = [event.clientX - drag.x, event.clientY - drag.y];
  if (!element.hasPointerCapture(event.pointerId) && Math.hypot(across, down) < 4) return; // still a click
  element.setPointerCapture(event.pointerId);
  drag = { x: event.clientX, y: event.clientY };
  move(across, down);
});
addEventListener("pointerup", () => (drag = null));
