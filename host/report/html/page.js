// Draws the table of cases. Their text only ever goes into text nodes.
const PAGE_SIZE = 50;
const FOLDED_BEYOND = 240;

const byId = (id) => document.getElementById(id);
const rows = JSON.parse(byId("case-data").textContent);
const criteria = [...byId("criterion").options].slice(1).map((option) => option.dataset.name);
let matching = rows;
let first = 0;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function labelled(label, text) {
  if (text === null || text === undefined) return null;
  const name = element("b", "", `${label}: `);
  if (text.length <= FOLDED_BEYOND) return element("p", "text", name, text);
  const start = element("span", "start", `${text.slice(0, FOLDED_BEYOND)}…`);
  return element("details", "text", element("summary", "", name, start), text);
}

function sideCell({ ms, output, error, verdicts }) {
  const mark = ({ status, score }, index) =>
    element("span", `state ${status}`, `${criteria[index]}: ${status === "scored" ? +score.toPrecision(4) : status}`);
  return element(
    "td",
    "",
    ...verdicts.map(mark),
    ms !== null && element("span", "faint", `${+ms.toPrecision(3)} ms`),
    labelled("output", output),
    labelled("no answer", error),
    ...verdicts.map(({ detail }, index) => labelled(criteria[index], detail)),
  );
}

function tableRow(row) {
  const name = element(
    "th",
    "",
    element("strong", "", row.id),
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

// `criterion` is an index, or empty for all.
function hasOutcome(row, outcome, criterion) {
  const verdicts = row.sides[0].verdicts.filter((_, index) => criterion === "" || index === +criterion);
  const has = (status) => verdicts.some((verdict) => verdict.status === status);
  if (outcome === "passed") return has("passed") && !has("failed") && !has("missing");
  const changed = ([metric, change]) => change === outcome && (criterion === "" || metric === criteria[criterion]);
  return has(outcome) || row.changes.some(changed);
}

function show(from) {
  if (from < 0 || (from > 0 && from >= matching.length)) return;
  first = from;
  const page = matching.slice(first, first + PAGE_SIZE);
  byId("rows").replaceChildren(...page.map(tableRow));
  const range = page.length < matching.length ? `; showing ${first + 1} to ${first + page.length}` : "";
  byId("count").textContent = `${matching.length} of ${rows.length} match${range}`;
  // A button that is really disabled would drop the keyboard's focus.
  byId("previous").ariaDisabled = first === 0;
  byId("next").ariaDisabled = first + PAGE_SIZE >= matching.length;
}

function filter() {
  const [search, outcome, criterion, slice] = ["search", "outcome", "criterion", "slice"].map((id) => byId(id).value);
  const words = search.trim().toLowerCase();
  matching = rows.filter(
    (row) =>
      (outcome === "" || hasOutcome(row, outcome, criterion)) &&
      (slice === "" || row.slices.includes(+slice)) &&
      (words === "" || searchable(row).includes(words)),
  );
  show(0);
}

document.querySelector(".filters").addEventListener("input", filter);
byId("previous").addEventListener("click", () => show(first - PAGE_SIZE));
byId("next").addEventListener("click", () => show(first + PAGE_SIZE));
byId("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const isDark = root.className ? root.className === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.className = isDark ? "light" : "dark";
});
filter();
