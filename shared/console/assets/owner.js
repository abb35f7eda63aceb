// @ts-check
// The owner's page of a data node. Whatever a caller wrote reaches the page as a text node.

import { byId, html, shorten, svg } from "./dom.js";

/**
 * @typedef {{path: string, type: string, role: string}} Column
 * @typedef {{tool: string, policy: string, columns: Column[], budget: number, left: number,
 *   questions: number, margin: number, smallestGroup: number, notes: string[] | null}} Table
 * @typedef {{seq: number, time: string, tool?: string, caller?: string, program?: string, params?: string,
 *   outcome: string, released?: string, accuracy?: string, receipt?: string,
 *   cost?: number, spent?: number, total?: number}} Entry
 * @typedef {{name: string, tables: Table[], entries: Entry[] | null, window: number}} Overview
 */

const refreshMs = 1500;
const patienceMs = 10000;

/** The entries on the page, oldest first. @type {Entry[]} */
let entries = [];
/** What the tables were last drawn from, so that a quiet node leaves a selection alone. */
let drawn = "";

/** @param {number} rho */
const amount = (rho) => String(Number(rho.toPrecision(3)));
/** @param {string} time */
const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

/** Draws the ρ spent as steps over time, from zero to the highest value. @param {Table} table */
function budgetChart(table) {
  const calls = entries.filter((entry) => entry.tool === table.tool && entry.total);
  if (!calls.length) return html("p", { class: "muted" }, "No recent call has drawn on this budget.");
  const first = calls[0], last = calls[calls.length - 1];
  const start = Date.parse(first.time), span = Date.parse(last.time) - start;
  const top = Math.max(...calls.map((entry) => entry.spent ?? 0));
  const y = (/** @type {number} */ spent) => 100 - (top ? (95 * spent) / top : 0);
  let line = `M0 ${y(Math.max(0, (first.spent ?? 0) - (first.cost ?? 0)))}`;
  for (const entry of calls) {
    line += `H${2 + (span ? (96 * (Date.parse(entry.time) - start)) / span : 0)}V${y(entry.spent ?? 0)}`;
  }
  line += "H100";
  const label = `ρ spent over time, from 0 to ${amount(top)}`;
  return html("figure", { class: "spending" },
    html("figcaption", { class: "muted" }, label),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
      svg("path", { class: "under", d: line + "V100H0Z" }),
      svg("path", { class: "curve", d: line })),
    html("div", { class: "ends muted" }, html("span", {}, when(first.time)), html("span", {}, when(last.time))));
}

/** @param {Table} table */
function terms(table) {
  if (table.policy === "open") return [html("p", {}, "Programs read the rows, except for the identifiers. There is no budget.")];
  if (table.policy === "exact") return [html("p", {}, `True aggregates of at least ${table.smallestGroup} people. There is no budget.`)];
  const meter = html("progress", { max: table.budget, value: table.left, "aria-label": "Budget left" });
  return [
    html("p", {}, html("strong", {}, `ρ ${amount(table.left)} of ${amount(table.budget)} left`), `, about ${table.questions} questions`),
    meter,
    html("p", { class: "muted" }, `Counts are within ±${table.margin}. Groups of under about ${table.smallestGroup} people are withheld.`),
    budgetChart(table),
  ];
}

/** @param {Table} table */
function tableCard(table) {
  const columns = html("table", {},
    html("thead", {}, html("tr", {}, ...["Column", "Type", "Role"].map((title) => html("th", {}, title)))),
    html("tbody", {}, ...table.columns.map((column) => html("tr", {},
      html("td", {}, html("code", {}, column.path)),
      html("td", { class: "muted" }, column.type),
      html("td", {}, html("span", { class: column.role === "data" ? "muted" : "badge" }, column.role))))));
  const notes = (table.notes ?? []).map((note) => html("p", { class: "muted" }, "Note: " + note));
  return html("section", { class: "card" },
    html("h2", {}, table.tool, " ", html("span", { class: "badge" }, table.policy)),
    html("div", { class: "columns" }, html("div", {}, ...terms(table), ...notes), html("div", { class: "scroll" }, columns)));
}

/** @param {Entry} entry */
function entryRow(entry) {
  const parts = {
    Tool: entry.tool, Caller: entry.caller, Program: entry.program, Parameters: entry.params,
    Released: entry.released, Accuracy: entry.accuracy, Receipt: entry.receipt,
  };
  return html("details", { class: "entry" },
    html("summary", {},
      html("span", { class: "muted" }, `#${entry.seq} · ${when(entry.time)}`),
      html("span", { class: entry.outcome === "answered" ? "badge good" : "badge bad" }, entry.outcome),
      html("span", { class: "caller" }, entry.caller ?? ""),
      html("code", { class: "gist" }, shorten(entry.program || entry.tool || "", 200)),
      html("span", { class: "muted" }, entry.cost ? `ρ ${amount(entry.cost)}` : "free")),
    html("dl", {}, ...Object.entries(parts).flatMap(([title, text]) =>
      text ? [html("dt", { class: "muted" }, title), html("dd", {}, html("pre", {}, text))] : [])));
}

/** Adds to the log and never redraws it, so that an open entry stays open. @param {Overview} overview */
function show(overview) {
  const fresh = (overview.entries ?? []).sort((a, b) => a.seq - b.seq), log = byId("log");
  entries = entries.concat(fresh).slice(-overview.window);
  for (const entry of fresh) log.prepend(entryRow(entry));
  while (log.children.length > entries.length) log.lastElementChild?.remove();
  byId("log-note").textContent = entries.length
    ? `Newest first, up to ${overview.window} calls. Open one to see its program and what left the node.`
    : "Nobody has called this node yet.";

  byId("name").textContent = overview.name;
  document.title = overview.name + " · LIOP";
  const state = JSON.stringify(overview.tables);
  if (state !== drawn || fresh.length) byId("tables").replaceChildren(...overview.tables.map(tableCard));
  drawn = state;
  byId("owned").hidden = false;
}

/** Returns what to tell the owner, and whether to ask again. @returns {Promise<[string, boolean]>} */
async function load() {
  const locked = "This page is for the node's owner. Open the whole link that the node logged; each start makes a new one.";
  const secret = location.hash.slice(1);
  if (!/^\w+$/.test(secret)) return [locked, false];
  try {
    const response = await fetch("api/overview?after=" + (entries.at(-1)?.seq ?? 0), {
      headers: { Authorization: "Bearer " + secret }, signal: AbortSignal.timeout(patienceMs),
    });
    if (response.status === 401) return [locked, false];
    if (!response.ok) return [await response.text(), true];
    show(await response.json());
    return ["", true];
  } catch {
    return ["The node does not answer. Is it still running?", true];
  }
}

async function refresh() {
  const [problem, again] = await load();
  if (byId("problem").textContent !== problem) byId("problem").textContent = problem;
  if (again) setTimeout(refresh, refreshMs);
}

// A new link differs only in its fragment, which by itself loads nothing.
addEventListener("hashchange", () => location.reload());
refresh();
