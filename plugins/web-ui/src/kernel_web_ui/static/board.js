// Moves cards by dragging, by their menus and by the keyboard. The server decides, and the board shows what it says.
"use strict";

let moving = Promise.resolve();

async function move(fields) {
  const sent = new URLSearchParams(fields);
  for (const old of main.querySelectorAll("[data-kept]")) old.remove();
  const { page } = await fetchPage(location.href, { method: "POST", body: sent });
  const fresh = page.getElementById("main");
  if (!fresh || fresh.querySelector("#failure")) return say([page.querySelector("main").textContent], true);
  latestRequest += 1; // a refresh that began before the move would take it back
  patch(main, fresh);
  say([...page.querySelectorAll("#said p")].map((line) => line.textContent));
  const card = document.getElementById(`card-${sent.get("id")}`);
  card?.querySelector("details")?.removeAttribute("open");
  (document.querySelector("#reason [name=text]") ?? card?.querySelector("a"))?.focus();
  document.getElementById("refusal")?.scrollIntoView({ block: "nearest" });
}

function send(fields) {
  moving = moving.then(() => move(fields)).catch(() => say(["The server did not answer. Reload to see where it is."], true));
}

function moveCard(card, status) {
  if (card.draggable && card.closest(".lane").dataset.lane !== status) send({ id: card.querySelector("[name=id]").value, status });
}

function markTarget(lane) {
  for (const each of document.querySelectorAll(".lane")) each.classList.toggle("target", each === lane);
}

function neighbour(card, key) {
  if (key === "ArrowUp" || key === "ArrowDown") return key === "ArrowUp" ? card.previousElementSibling : card.nextElementSibling;
  const lanes = [...document.querySelectorAll(".lane:has(.card)")];
  const cards = lanes[lanes.indexOf(card.closest(".lane")) + (key === "ArrowRight" ? 1 : -1)]?.querySelectorAll(".card");
  return cards?.[Math.min([...card.parentNode.children].indexOf(card), cards.length - 1)];
}

main.addEventListener("submit", (event) => {
  if (!("move" in event.target.dataset)) return;
  event.preventDefault();
  send(new FormData(event.target, event.submitter));
});

main.addEventListener("keydown", (event) => {
  const card = event.target.closest(".card");
  if (!card || event.ctrlKey || event.metaKey || event.altKey || event.repeat && !event.key.startsWith("Arrow")) return;
  const lane = /^[1-5]$/.test(event.key) && document.getElementById("lanes").dataset.lanes.split(" ")[event.key - 1];
  if (lane) moveCard(card, lane);
  else if (event.key.startsWith("Arrow")) neighbour(card, event.key)?.querySelector("a")?.focus();
  else return;
  event.preventDefault();
});

main.addEventListener("dragstart", (event) => {
  const card = event.target.closest?.(".card");
  card?.classList.add("dragged");
  if (card) event.dataTransfer.setData("application/x-card", card.id);
});

main.addEventListener("dragover", (event) => {
  const lane = document.querySelector(".dragged") && event.target.closest(".lane");
  markTarget(lane);
  if (lane) event.preventDefault();
});

main.addEventListener("drop", (event) => {
  const card = document.querySelector(".dragged");
  if (!card) return;
  event.preventDefault();
  moveCard(card, event.target.closest(".lane").dataset.lane);
});

main.addEventListener("dragend", (event) => {
  event.target.classList?.remove("dragged");
  markTarget(null);
});
