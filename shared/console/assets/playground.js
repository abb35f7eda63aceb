// @ts-check
// Runs the caller's program through /mcp, and shows the answer.
import { chart } from "./chart.js";
import { byId, failure, html } from "./dom.js";
import { callTool } from "./mcp.js";

/** @typedef {{name: string, peerId: string, needsToken: boolean, description: string}} Tool */

const toolInput = /** @type {HTMLSelectElement} */ (byId("tool"));
const tokenInput = /** @type {HTMLInputElement} */ (byId("token"));
const programInput = /** @type {HTMLTextAreaElement} */ (byId("program"));
const runButton = /** @type {HTMLButtonElement} */ (byId("run"));
const output = byId("result");

/** The caller's tokens by peer id. They last as long as the page. @type {Map<string, string>} */
export const tokens = new Map();

/** @type {Tool[]} */
let tools = [];
let example = "";
const chosen = () => tools.find(tool => tool.name === toolInput.value);

/** Sets the tools to choose from. @param {Tool[]} offered */
export function offer(offered) {
  const before = chosen();
  tools = offered;
  toolInput.replaceChildren(...tools.map(({ name }) => new Option(name, name, false, name === before?.name)));
  showTool();
}

function showTool() {
  const tool = chosen();
  if (!tool) return;
  tokenInput.value = tokens.get(tool.peerId) ?? "";
  tokenInput.disabled = !tool.needsToken;
  tokenInput.placeholder = tool.needsToken ? "kept in memory only" : "this node is public";
  if (programInput.value === example) { // what the caller has typed stays
    example = tool.description.match(/Example payload:\n@LIOP.*\n([^]*?)\n@END/)?.[1] ?? "return env.records.length;";
    programInput.value = example;
  }
}

/** @param {{computation_result: unknown, notes?: string[], accuracy?: {margins?: string[], notes?: string[]}, budget?: string}} answer */
function showAnswer(answer) {
  const margins = answer.accuracy?.margins ?? [];
  const remarks = [...(answer.notes ?? []), ...(answer.accuracy?.notes ?? []), ...(answer.budget ? [answer.budget] : [])];
  const json = (/** @type {unknown} */ value) => html("pre", {}, JSON.stringify(value, null, 2));
  const bars = chart(answer.computation_result, margins);
  output.replaceChildren(
    bars ?? json(answer.computation_result),
    ...(bars?.querySelector(".whisker") ? remarks : [...margins, ...remarks]).map(text => html("p", { class: "muted" }, String(text))),
    html("details", {}, html("summary", {}, "The whole answer, with its receipt"), json(answer)));
}

toolInput.onchange = showTool;
tokenInput.oninput = () => tokens.set(chosen()?.peerId ?? "", tokenInput.value.trim());
byId("playground").onsubmit = async event => {
  event.preventDefault();
  const tool = chosen();
  if (!tool) return;
  runButton.disabled = true;
  output.replaceChildren(html("p", { class: "muted" }, "Running…"));
  try {
    showAnswer(await callTool(tool.name, { payload: programInput.value }, tokens.get(tool.peerId)));
  } catch (error) {
    output.replaceChildren(failure(error));
  } finally {
    runButton.disabled = false;
  }
};
