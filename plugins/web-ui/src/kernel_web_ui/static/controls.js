// The search box, filters that apply as they change, and the editor's preview.
"use strict";

const search = document.getElementById("search");
const suggestions = document.getElementById("suggestions");
const isSearchPage = main.dataset.page === "search";

function addressOf(form) {
  const given = [...new FormData(form)].filter(([, value]) => value);
  return `${form.getAttribute("action")}?${new URLSearchParams(given)}`;
}

/** Run `work` once typing pauses. One run at a time, so that a slow answer never replaces a later one. */
function afterPause(work) {
  let timer, running = Promise.resolve();
  return (form) => {
    clearTimeout(timer);
    timer = setTimeout(() => (running = running.then(() => work(form)).catch(console.warn)), 120);
  };
}

const applyFilters = afterPause(async (form) => {
  history.replaceState(null, "", addressOf(form));
  await show(location.href);
});

const suggest = afterPause(async (form) => {
  const results = form.elements.q.value.trim() && (await fetchPage(addressOf(form))).page.getElementById("results");
  if (results) patchChildren(suggestions, results); // a late answer must not take the focus from a link
  suggestions.hidden = !results || !form.contains(document.activeElement);
});

const preview = afterPause(async (form) => {
  const { kb, file_path, body } = Object.fromEntries(new FormData(form));
  const sent = new URLSearchParams({ kb, file_path: file_path ?? "", body: body.slice(0, 60000) });
  const fresh = (await fetchPage(form.dataset.preview, { method: "POST", body: sent })).page.getElementById("preview");
  if (fresh) patchChildren(document.getElementById("preview"), fresh);
});

/** A name that is half typed would match nothing. */
function isWhole({ list, value }) {
  return !list || !value || [...list.options].some((option) => option.value === value);
}

document.addEventListener("input", ({ target }) => {
  const form = target.form;
  if (!form) return;
  if (form === search) (isSearchPage ? applyFilters : suggest)(form);
  else if ("instant" in form.dataset) isWhole(target) && applyFilters(form);
  else if (form.method === "post" && !("move" in form.dataset)) form.dataset.edited = "";
  if (form.dataset.preview && target.name === "body") preview(form);
  if (target.closest("[data-choose]")) form.requestSubmit(form.querySelector("[value=choose]"));
});

/** Why the server would refuse a form before any page could hand its text back. */
function obstacle(form) {
  const isTooLarge = new URLSearchParams(new FormData(form)).toString().length > 4 * 1024 * 1024;
  return isTooLarge ? "It is over 4 MiB, so edit its file." : document.getElementById("offline").textContent;
}

document.addEventListener("submit", (event) => {
  const reason = "edited" in event.target.dataset && obstacle(event.target);
  if (!reason) return void delete event.target.dataset.edited;
  event.preventDefault();
  say([`Not sent, and your text is still here. ${reason}`], true);
});

window.addEventListener("beforeunload", (event) => {
  if (document.querySelector("form[data-guard][data-edited]")) event.preventDefault();
});

function stepThroughResults(event) {
  const links = [...document.querySelectorAll(`${isSearchPage ? "#results" : "#suggestions"} li > div > a`)];
  const stops = [search.elements.q, ...links.filter((link) => link.offsetParent)];
  const at = stops.indexOf(document.activeElement);
  if (at < 0) return;
  event.preventDefault();
  stops[at + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const withCommand = event.ctrlKey || event.metaKey;
  if (key === "Enter" && withCommand && target.form?.method === "post") target.form.requestSubmit();
  if (!search) return;
  if (key === "/" && !withCommand && !target.matches("input, textarea, select")) {
    event.preventDefault();
    search.elements.q.focus();
    search.elements.q.select();
  } else if (key === "ArrowDown" || key === "ArrowUp") {
    stepThroughResults(event);
  } else if (key === "Escape") {
    suggestions.hidden = true;
    say([]);
  }
});

for (const kind of ["click", "focusin"]) {
  document.addEventListener(kind, ({ target }) => {
    if (search && !search.contains(target)) suggestions.hidden = true;
  });
}
