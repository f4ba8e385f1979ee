"use strict";
// Text from the report only ever becomes text nodes; nothing here builds markup from a string.

const { report, headline, explanation, coverage, comparisons } = JSON.parse(document.getElementById("data").textContent);
const HOSTS_PER_PAGE = 100;
const ITEMS_PER_STEP = 50;
const planning = report.mode === "plan";
const CELLS = {
  o: ["✓", "ok"],
  c: ["~", planning ? "would change" : "changed"],
  f: ["✕", "failed"],
  u: ["!", "unreachable"],
  n: ["?", "not previewed"],
  i: ["i", "ignored or rescued"],
  s: ["–", "skipped"],
  "-": ["", "no result"],
};
const ORIGINS = { request: "caused by this request", both: "old drift, and perhaps this request too", existing: "already there" };
const WORST_FIRST = ["failed", "unreachable", "interrupted", "not_reached", "changed", "ok"];
const byId = (id) => document.getElementById(id);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

const code = (text) => make("code", {}, text);
const prose = (text) => text.split("`").map((part, at) => (at % 2 ? code(part) : part));
const link = (text, url) => (/^https?:\/\//.test(url ?? "") ? make("a", { href: url }, text) : text);
const seconds = (time) => `${time.toFixed(1)} s`;

function hostList(hosts) {
  const named = code(hosts.slice(0, 4).join(", "));
  return hosts.length > 4 ? [named, ` and ${hosts.length - 4} more`] : [named];
}

function sourceLink({ file, line }) {
  if (!file) return [];
  const url = report.run.source_url && `${report.run.source_url}/${file.split("/").map(encodeURIComponent).join("/")}#L${line}`;
  return [" · ", link(`${file}:${line}`, url)];
}

function diffBlock(diff) {
  const kind = (line) => ({ "+": "added", "-": "removed", "@": "muted" })[line[0]] ?? "";
  const block = make("pre", { tabIndex: 0 });
  for (const line of diff.split("\n")) block.append(make("span", { className: kind(line) }, line));
  return block;
}

// A change or a failure. Its body is built when it is first opened.
function entry(item, open) {
  const summary = make("summary", {}, make("strong", {}, item.task), item.path ? [" · ", code(item.path)] : [],
    item.item ? [" · ", code(item.item)] : [], " on ",
    hostList(item.hosts), sourceLink(item), item.origin ? [" · ", make("strong", {}, ORIGINS[item.origin])] : [],
    item.noise ? " · noise" : [], item.for_real ? " · really changed by this plan" : []);
  const details = make("details", { open }, summary);
  const fill = () => {
    if (!details.open || details.children.length > 1) return;
    details.append(make("div", {},
      item.message && make("pre", { tabIndex: 0 }, item.message),
      item.diff && diffBlock(item.diff),
      (item.hint || item.note) && make("p", { className: "notice" }, prose(item.hint || item.note)),
      item.wanted && make("p", {}, code(item.wanted)),
      !item.message && !item.diff && !item.note && !item.wanted && make("p", { className: "muted" }, "The task gave no diff."),
      item.hosts.length > 4 && make("details", {}, make("summary", {}, `All ${item.hosts.length} hosts`), code(item.hosts.join(", ")))));
  };
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

function section(title, items, show) {
  if (!items.length) return null;
  const list = make("div", {});
  const more = make("button", { type: "button" }, "Show more");
  more.onclick = () => {
    const from = list.children.length;
    list.append(...items.slice(from, from + ITEMS_PER_STEP).map((item, at) => show(item, from + at < 10)));
    more.hidden = list.children.length === items.length;
  };
  more.onclick();
  return make("section", {}, make("h3", {}, `${title} (${items.length})`), list, more);
}

function grid(playbook, hosts, tasks) {
  const detail = make("div", { className: "detail", ariaLive: "polite" });
  const holder = make("div", { className: "scroll" });
  const position = make("span", { className: "position muted" });
  const [previous, next] = ["Previous", "Next"].map((text) => make("button", { type: "button" }, text));
  let first = 0;

  const select = (cell) => {
    holder.querySelector('td[tabindex="0"]')?.setAttribute("tabindex", "-1");
    cell.tabIndex = 0;
    cell.focus();
    const [host, task] = [hosts[first + cell.parentElement.sectionRowIndex], tasks[cell.cellIndex - 1]];
    const here = (item) => item.task === task.task && item.line === task.line && item.hosts.includes(host.name);
    const found = [...playbook.failures, ...playbook.changes].filter(here);
    detail.replaceChildren(make("p", {}, cell.title), ...found.map((item) => entry(item, true)));
  };
  const turn = (step) => {
    first += step * HOSTS_PER_PAGE;
    const page = hosts.slice(first, first + HOSTS_PER_PAGE);
    const cell = (host, task) => {
      const letter = task.results[host.index] in CELLS ? task.results[host.index] : "-";
      const title = `${host.name}, ${task.task}: ${CELLS[letter][1]}`;
      return make("td", { className: `cell ${letter}`, title, ariaLabel: title, tabIndex: -1 }, CELLS[letter][0]);
    };
    const row = (host) => make("tr", {},
      make("th", { scope: "row" }, host.name, make("span", { className: "muted" }, ` ${host.status === "changed" ? CELLS.c[1] : host.status.replace("_", " ")}`)),
      tasks.map((task) => cell(host, task)));
    const head = tasks.map((task) => make("th", { scope: "col", title: task.task }, make("span", {}, task.task)));
    holder.replaceChildren(make("table", { className: "grid", role: "grid", ariaLabel: "Results by host and task" },
      make("thead", {}, make("tr", {}, make("th", {}, "Host"), head)), make("tbody", {}, page.map(row))));
    holder.querySelector("td")?.setAttribute("tabindex", "0");
    position.textContent = ` Hosts ${Math.min(first + 1, hosts.length)} to ${first + page.length} of ${hosts.length} `;
    [previous.disabled, next.disabled] = [first === 0, first + page.length >= hosts.length];
    previous.hidden = next.hidden = hosts.length <= HOSTS_PER_PAGE;
  };
  [previous.onclick, next.onclick] = [() => turn(-1), () => turn(1)];
  holder.onclick = ({ target }) => target.matches("td") && select(target);
  holder.onkeydown = (event) => {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], Enter: [0, 0] }[event.key];
    if (!step || !event.target.matches("td")) return;
    event.preventDefault();
    const row = event.target.parentElement;
    const cell = row.parentElement.rows[row.sectionRowIndex + step[0]]?.cells[event.target.cellIndex + step[1]];
    if (cell?.matches("td")) select(cell);
  };
  turn(0);
  const legend = Object.entries(CELLS).map(([letter, [sign, meaning]]) =>
    make("span", {}, make("span", { className: `cell ${letter}` }, sign || "\u00a0"), meaning));
  return make("section", {}, make("h3", {}, "Hosts and tasks"), holder,
    make("p", {}, previous, position, next), make("p", { className: "legend" }, legend), detail);
}

function times(title, tasks, span, from) {
  const row = (task) => {
    const bar = make("div", { className: "bar" });
    Object.assign(bar.style, { marginLeft: `${(100 * from(task)) / span}%`, width: `${(100 * task.seconds) / span}%` });
    return make("tr", {}, make("th", { scope: "row", title: task.task }, task.task), make("td", {}, bar), make("td", {}, seconds(task.seconds)));
  };
  return tasks.length > 0 && make("section", {}, make("h3", {}, title), make("div", { className: "scroll" }, make("table", { className: "times" }, tasks.map(row))));
}

function playbookView(playbook, query, statuses, eventful) {
  const has = (...texts) => texts.some((text) => text?.toLowerCase().includes(query));
  const ranked = playbook.hosts.map((host, index) => ({ ...host, index }))
    .filter((host) => !statuses || statuses.split(" ").includes(host.status))
    .sort((a, b) => WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status));
  const allowed = new Set(ranked.map((host) => host.name));
  const matches = (item) => item.hosts.some((host) => allowed.has(host)) && (has(item.task, item.path, item.diff, item.message) || item.hosts.some((host) => has(host)));

  // A query that names hosts narrows the rows; any other narrows the columns.
  const named = ranked.filter((host) => has(host.name));
  const hosts = named.length ? named : ranked;
  const hits = new Set([...playbook.failures, ...playbook.changes].filter(matches).map((item) => item.task));
  const tasks = playbook.tasks.filter((task) => named.length || has(task.task) || hits.has(task.task))
    .filter((task) => !eventful || hosts.some((host) => "cfuni".includes(task.results[host.index])));
  const slowest = [...tasks].sort((a, b) => b.seconds - a.seconds).slice(0, 10);
  const line = (item, ...more) => make("p", {}, make("strong", {}, item.task), " on ", hostList(item.hosts), ...more, sourceLink(item));
  const note = (item) => line(item);

  return make("article", {},
    make("h2", {}, playbook.id, make("span", { className: "muted" }, ` ${playbook.path} · ${playbook.status} · ${seconds(playbook.seconds)}`)),
    playbook.reason && make("p", { className: "notice" }, prose(playbook.reason)),
    playbook.error && make("pre", { tabIndex: 0 }, playbook.error),
    section("Failures", playbook.failures.filter(matches), entry),
    playbook.hosts.length > 0 && grid(playbook, hosts, tasks),
    section("Changes", playbook.changes.filter(matches), entry),
    section("Unknown until apply", (Array.isArray(playbook.unknown_until_apply) ? playbook.unknown_until_apply : []).filter(matches),
      (item) => item.why ? line(item, " cannot be told, since ", prose(item.why))
        : line(item, ` ${item.likely ? "probably " : ""}needs `, make("strong", {}, item.because))),
    section("Not rehearsed", playbook.rehearsal?.fallbacks ?? [], (item) => make("p", {}, hostList(item.hosts), ": ", prose(item.reason))),
    section("Rehearsed", (playbook.rehearsal?.rehearsed ?? []).filter(matches), note),
    section("Only checked", (playbook.rehearsal?.checked ?? []).filter(matches), note),
    section("Not previewed", playbook.not_previewed.filter(matches), note),
    section("Ran for real", playbook.ran_for_real.filter(matches), note),
    section(planning ? "Handlers that would run" : "Handlers", playbook.handlers.filter(matches), note),
    times("Slowest tasks", slowest, slowest[0]?.seconds || 1, () => 0),
    times("Timeline", tasks, playbook.seconds || 1, (task) => task.start));
}

function draw() {
  const query = byId("search").value.trim().toLowerCase();
  byId("playbooks").replaceChildren(...report.playbooks.map((playbook) => playbookView(playbook, query, byId("status").value, byId("eventful").checked)));
}

function drawHeader() {
  const { run } = report;
  document.title = headline.replaceAll("`", "");
  byId("headline").className = report.status;
  byId("headline").append(...prose(headline));
  const facts = [report.status, run.commit && code(run.commit.slice(0, 7)), run.scope && code(run.scope), run.started, seconds(run.seconds),
    run.actor, run.ansible && `ansible-core ${run.ansible}`, run.job_url && link("job", run.job_url)];
  byId("facts").append(...facts.filter(Boolean).flatMap((fact, at) => (at ? [" · ", fact] : [fact])));
  const notice = (text, className = "notice") => make("p", { className }, prose(text));
  byId("notices").append(
    ...report.violations.map(({ rule, message }) => notice(`\`${rule}\`: ${message}`, "notice bad")),
    ...(explanation ? [notice(explanation)] : []),
    ...coverage.map((text) => notice(text)),
    ...(report.preview?.playbooks ?? []).filter((target) => target.syntax_error).map((target) => make("pre", {}, target.syntax_error)),
    ...comparisons.map(([title, findings]) => notice(`${title}:\n${findings.join("\n")}`)),
    ...report.warnings.map((warning) => notice(`Warning: ${warning}`)),
    ...(report.rerun ? [make("p", {}, "To run the unfinished hosts again: ", code(report.rerun))] : []));
}

byId("controls").oninput = draw;
byId("controls").onsubmit = (event) => event.preventDefault();
byId("theme").onclick = () => {
  const root = document.documentElement;
  const dark = root.className ? root.className === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.className = dark ? "light" : "dark";
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  byId("search").focus();
};
drawHeader();
draw();
