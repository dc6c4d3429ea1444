// Draws the table of cases, whose view is kept in the address. Their text only ever goes into text nodes.
const PAGE_SIZE = 50;
const FOLDED_BEYOND = 240;
const FILTERS = ["search", "outcome", "criterion", "slice"];

const byId = (id) => document.getElementById(id);
const view = () => new URLSearchParams(location.hash.slice(1));
const wordsOf = (search) => (search ?? "").toLowerCase().split(/\s+/).filter(Boolean);
// In the viewer, the address of this run. An offline page has none, and holds its rows itself.
const query = byId("rows")?.dataset.query;
const held = JSON.parse(byId("case-data")?.textContent ?? "[]");
const criteria = [...(byId("criterion")?.options ?? [])].slice(1).map((option) => option.dataset.name);
let matching = 0;
let drawings = 0;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

// Splits text at the words of the search, and marks those.
function marked(text) {
  const words = wordsOf(view().get("search")).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const parts = words.length ? text.split(new RegExp(`(${words.join("|")})`, "i")) : [text];
  return parts.map((part, index) => (index % 2 ? element("mark", "", part) : part));
}

function labelled(label, text) {
  if (text === null || text === undefined) return null;
  const [name, whole] = [element("b", "", `${label}: `), marked(text)];
  if (text.length <= FOLDED_BEYOND) return element("p", "text", name, ...whole);
  const start = element("span", "start", `${text.slice(0, FOLDED_BEYOND)}…`);
  const folded = element("details", "text", element("summary", "", name, start), ...whole);
  folded.open = whole.length > 1 || view().has("case");
  return folded;
}

function sideCell({ ms, output, error, verdicts, record }) {
  const mark = ({ status, score }, index) =>
    element("span", `state ${status}`, `${criteria[index]}: ${status === "scored" ? +score.toPrecision(4) : status}`);
  const whole = record && element("details", "text record", element("summary", "", "The full record"), record);
  if (whole) whole.open = view().has("case");
  return element(
    "td",
    "",
    ...verdicts.map(mark),
    ms !== null && element("span", "faint", `${+ms.toPrecision(3)} ms`),
    labelled("output", output),
    labelled("no answer", error),
    ...verdicts.map(({ detail }, index) => labelled(criteria[index], detail)),
    whole,
  );
}

function tableRow(row) {
  const link = element("a", "", element("strong", "", ...marked(row.id)));
  link.href = query ? `case?${query}&position=${row.position}` : `#case=${row.position}`;
  const name = element(
    "th",
    "",
    link,
    row.replicate === null ? " " : `, replicate ${row.replicate} `,
    ...row.changes.map(([metric, change]) => element("span", `state ${change}`, `${metric}: ${change}`)),
    labelled("input", row.input),
    labelled("expected", row.expected),
  );
  name.scope = "row";
  const cells = row.sides.map(sideCell);
  if (cells.length > 1) [cells[0].dataset.side, cells[1].dataset.side] = ["Candidate", "Baseline"];
  return element("tr", "", name, ...cells);
}

function searchable(row) {
  const ofSide = (side) => [side.output, side.error, ...side.verdicts.map(({ detail }) => detail)];
  row.searchable ??= [row.id, row.input, row.expected, ...row.sides.flatMap(ofSide)].join("\n").toLowerCase();
  return row.searchable;
}

// Finds a page of the rows that this page holds, as the viewer does among those of its store.
function findHeld(wanted) {
  const [search, outcome, criterion, slice, only] = [...FILTERS, "case"].map((name) => wanted.get(name) ?? "");
  const words = wordsOf(search);
  const found = held.filter(
    (row) =>
      (only === "" || row.position === +only) &&
      (outcome === "" || row.tags.includes(outcome + criterion)) &&
      (slice === "" || row.slices.includes(+slice)) &&
      words.every((word) => searchable(row).includes(word)),
  );
  found.sort((left, right) => (right.id === search.trim()) - (left.id === search.trim()));
  const from = Math.max(0, +wanted.get("from") || 0);
  return { total: held.length, matching: found.length, rows: found.slice(from, from + PAGE_SIZE) };
}

async function drawTable() {
  const [wanted, drawing] = [view(), ++drawings];
  for (const name of FILTERS) {
    if (byId(name).value !== (wanted.get(name) ?? "")) byId(name).value = wanted.get(name) ?? "";
  }
  byId("all").hidden = !wanted.has("case");
  const page = query ? await (await fetch(`rows?${query}&${wanted}`)).json() : findHeld(wanted);
  if (drawing !== drawings) return;
  const from = Math.max(0, +wanted.get("from") || 0);
  matching = page.matching;
  byId("rows").replaceChildren(...page.rows.map(tableRow));
  const range = page.rows.length < matching ? `; showing ${from + 1} to ${from + page.rows.length}` : "";
  byId("count").textContent = `${matching} of ${page.total} match${range}`;
  // A button that is really disabled would drop the keyboard's focus.
  for (const button of document.querySelectorAll(".previous")) button.ariaDisabled = from === 0;
  for (const button of document.querySelectorAll(".next")) button.ariaDisabled = from + PAGE_SIZE >= matching;
}

// Shows the view that a link, a reload or the Back button has led to.
async function arrive() {
  await drawTable();
  if (location.hash) byId("cases").scrollIntoView();
}

function filter({ target }) {
  const wanted = new URLSearchParams(FILTERS.map((name) => [name, byId(name).value]).filter(([, value]) => value));
  // Back undoes a whole search, and not each letter of it.
  const isTyping = target.id === "search" && view().has("search");
  history[isTyping ? "replaceState" : "pushState"](null, "", `#${wanted}`);
  drawTable();
}

function turnPage(by) {
  const wanted = view();
  const from = (+wanted.get("from") || 0) + by;
  if (from < 0 || from >= matching) return;
  wanted.set("from", from);
  history.pushState(null, "", `#${wanted}`);
  arrive();
}

byId("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const isDark = root.className ? root.className === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.className = isDark ? "light" : "dark";
});

if (byId("rows")) {
  document.querySelector(".filters").addEventListener("input", filter);
  for (const [name, by] of [[".previous", -PAGE_SIZE], [".next", PAGE_SIZE]]) {
    for (const button of document.querySelectorAll(name)) button.addEventListener("click", () => turnPage(by));
  }
  byId("skip").addEventListener("click", (event) => {
    event.preventDefault();
    byId("cases").focus();
  });
  addEventListener("hashchange", arrive);
  addEventListener("refreshed", drawTable);
  arrive();
}
