// The server draws every page from its address. This changes the address, and patches in what comes back.

const main = document.querySelector("main");
const LIVE_PAUSE = 1000;
let latest = 0;

export function on(type, selector, handle, options) {
  const listener = (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  };
  document.addEventListener(type, listener, options);
}

export function whenDrawn(handle) {
  main.addEventListener("drawn", handle);
}

// Each change is a list of values for a parameter of the address.
export function show(changes) {
  const url = new URL(location);
  for (const [name, values] of Object.entries(changes)) {
    url.searchParams.delete(name);
    for (const value of values.filter(Boolean)) url.searchParams.append(name, value);
  }
  history.replaceState(null, "", url);
  return refresh();
}

export async function refresh() {
  const own = ++latest;
  let response, text;
  try {
    response = await fetch(location);
    text = await response.text();
  } catch {
    text = undefined;
  }
  document.querySelector("#offline").hidden = text !== undefined;
  if (own !== latest || text === undefined) return;
  if (response.redirected) return location.assign(response.url);
  const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main");
  if (!fresh) return;
  const log = main.querySelector("#log");
  const follows = !log || log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  localiseTimes(fresh);
  patch(main, fresh);
  announce(follows);
}

export function start() {
  localiseTimes(main);
  announce(true);
  poll();
}

function poll() {
  setTimeout(async () => {
    if ("live" in main.dataset && !document.hidden) await refresh();
    poll();
  }, LIVE_PAUSE);
}

function announce(followsLog) {
  if (followsLog) main.querySelector("#log")?.scrollTo({ top: 1e9 });
  main.dispatchEvent(new Event("drawn"));
}

function localiseTimes(root) {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
  for (const time of root.querySelectorAll("time")) time.textContent = format.format(time.dataset.seconds * 1000);
}

// In place, so that focus, scrolling and what was typed all survive.
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    const isOurs = name === "style" || name === "open";
    if (!isOurs && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old.hasAttribute("data-keep")) return;
  // Children are matched in order. Those with ids are the rows of a list, which may come and go.
  const ids = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    while (next?.nodeType === Node.TEXT_NODE && child.nodeType !== Node.TEXT_NODE) next = drop(next);
    if (next?.nodeName === child.nodeName && next.id === child.id) {
      patch(next, child);
      next = next.nextSibling;
    } else {
      old.insertBefore(child, next);
    }
  }
  while (next) next = drop(next);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}
