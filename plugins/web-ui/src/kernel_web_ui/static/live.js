// Keeps an open page current. It changes only what differs, and never a form that the person is filling in.
"use strict";

const POLL_MS = 600;
const SETTLED_MS = 1200; // another server's write may reach our index just after it reaches the history
const ANYWAY_MS = 30000; // claims lapse and code changes without any write
const main = document.getElementById("main");
let latestRequest = 0;

function isInUse(node) {
  const typing = document.activeElement.matches("textarea, input, select") && document.activeElement.form;
  return node.matches("form[data-edited], [data-kept]") || (node === typing && node.method === "post");
}

function holdsWork(node) {
  return node.nodeType === Node.ELEMENT_NODE && [node, ...node.querySelectorAll("form")].some(isInUse);
}

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.matches("form") && isInUse(old)) return;
  if (old.dataset.load) return;
  if (old.isEqualNode(fresh) || (old === document.activeElement && old.matches("input, select"))) return;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && name !== "open") old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

function keyOf(node) {
  return `${node.nodeName}#${node.getAttribute?.("id") ?? node.getAttribute?.("name") ?? ""}`;
}

function patchChildren(old, fresh) {
  const waiting = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [waiting.get(keyOf(node))?.shift(), node]);
  const spare = new Set([...waiting.values()].flat());
  for (const node of spare) if (!holdsWork(node)) node.remove();
  let next = old.firstChild;
  for (const [known, node] of pairs) {
    while (spare.has(next)) next = next.nextSibling;
    // Moving the node that has the focus would take the focus from it, so the others move around it.
    if (known && (known === next || known.contains(document.activeElement))) next = known.nextSibling;
    else old.insertBefore(known ?? node, next);
    if (known) patch(known, node);
  }
}

async function fetchPage(address, options) {
  const response = await fetch(address, options);
  return { response, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

/** Show another answer of the server in place. False if it is no page, or a later request has overtaken it. */
async function show(address, options) {
  const request = ++latestRequest;
  const { page } = await fetchPage(address, options);
  const fresh = page.getElementById("main");
  if (!fresh || request !== latestRequest || document.querySelector(".dragged")) return false;
  // If the entry has just been deleted, its error page would take the place of the editor.
  if (fresh.querySelector("#failure") && holdsWork(main)) return false;
  const focused = document.activeElement.closest(".card")?.id;
  patch(main, fresh);
  if (focused && document.activeElement === document.body) document.getElementById(focused)?.querySelector("a").focus();
  document.title = page.title;
  return true;
}

function say(lines, isBad = false) {
  const said = document.getElementById("said");
  said.replaceChildren(...lines.map((line) => Object.assign(document.createElement("p"), { textContent: line })));
  said.className = isBad ? "bad" : "";
  clearTimeout(say.timer);
  if (!isBad && lines.length === 1) say.timer = setTimeout(say, 5000, []);
}

async function watch() {
  const offline = document.getElementById("offline");
  let due = Date.now() + ANYWAY_MS;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden || document.getElementById("unsaved")) continue;
    try {
      const response = await fetch("/ui/stamp");
      offline.textContent = response.status === 401 ? "You are signed out. Sign in again in another tab." : "";
      const changed = response.ok && (await response.json()).stamp !== main.dataset.stamp;
      if (response.ok && (changed || Date.now() > due || "retry" in main.dataset)) {
        await show(location.href, { headers: { "X-Refresh": "1" } });
        due = Date.now() + (changed ? SETTLED_MS - POLL_MS - 1 : ANYWAY_MS);
      }
    } catch {
      offline.textContent = "The server is not answering.";
    }
  }
}

// The answer to a form that was refused holds what the person typed.
for (const form of "posted" in main.dataset ? main.querySelectorAll("form[method=post]") : []) {
  if ([...form.querySelectorAll("textarea, input:not([type=hidden])")].some((each) => each.value)) form.dataset.edited = "";
}
say([...document.querySelectorAll("#said p")].map((line) => line.textContent));
document.getElementById("said").addEventListener("click", () => say([]));
watch();
for (const slot of document.querySelectorAll("[data-load]")) {
  fetchPage(slot.dataset.load).then(({ page }) => slot.replaceChildren(...(page.getElementById(slot.id) ?? slot).childNodes));
}
