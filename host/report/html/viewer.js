// What only the viewer's screens do: keys for their controls, and keeping up with a run in progress.
const BETWEEN_LOOKS_MS = 1000;

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, textarea, select");
  if (event.key === "Escape") event.target.blur();
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = [...document.querySelectorAll("[data-key]")].find((it) => it.dataset.key === event.key.toLowerCase());
  if (!control) return;
  event.preventDefault();
  control[control.matches("textarea") ? "focus" : "click"]();
});

async function keepUp() {
  const { dataset } = document.body;
  if (dataset.state === undefined) return;
  try {
    if (!document.hidden && (await (await fetch("state")).text()) !== dataset.state) await refresh();
  } catch {
    document.title = `(the viewer has stopped) ${document.title}`;
    return;
  }
  setTimeout(keepUp, BETWEEN_LOOKS_MS);
}

// Replaces the parts of the screen that can change, and keeps what the user has ticked and opened.
async function refresh() {
  const fresh = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  const ticked = [...document.querySelectorAll("input:checked")].map((box) => box.value);
  const opened = [...document.querySelectorAll("details[id]")].map(({ id, open }) => [id, open]);
  const parts = fresh.querySelectorAll("[data-live]");
  document.querySelectorAll("[data-live]").forEach((old, index) => old.replaceWith(parts[index] ?? old));
  for (const box of document.querySelectorAll("input[type=checkbox]")) box.checked = ticked.includes(box.value);
  for (const [id, open] of opened) document.getElementById(id)?.toggleAttribute("open", open);
  document.title = fresh.title;
  if (fresh.body.dataset.state === undefined) delete document.body.dataset.state;
  else document.body.dataset.state = fresh.body.dataset.state;
  dispatchEvent(new Event("refreshed"));
}

setTimeout(keepUp, BETWEEN_LOOKS_MS);
