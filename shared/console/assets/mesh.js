// @ts-check
// Follows the mesh: its picture, and a card for each node.
import { byId, failure, html, shorten, svg } from "./dom.js";
import { callTool, request } from "./mcp.js";
import { offer, tokens } from "./playground.js";

/** @typedef {{name?: string, version?: string, peerId: string, state: string, tokenHeader?: string, problem?: string}} Peer */
/** @typedef {{tool: string, remoteName: string, peerId: string}} Route */
/** @typedef {{uri: string, name: string, description?: string}} Resource */
/** @typedef {{name: string, type: string, identifier?: boolean, hidden?: boolean, description?: string, values?: string[], fields?: Column[]}} Column */

const pollMilliseconds = 2000;

const nameOf = (/** @type {Peer} */ peer) => peer.name ?? peer.peerId;
const toneOf = (/** @type {Peer} */ peer) => (peer.state === "live" ? "good" : "bad");

/** Draws the Nexus above rows of nodes. @param {Peer[]} peers @param {number} width */
function picture(peers, width) {
  const perRow = Math.max(1, Math.floor(width / 100));
  const hub = { x: width / 2, y: 36 };
  const placed = peers.map((peer, index) => {
    const row = Math.floor(index / perRow);
    const inRow = Math.min(perRow, peers.length - row * perRow);
    return { peer, x: (((index % perRow) + 0.5) * width) / inRow, y: 96 + row * 70 };
  });
  return svg("svg", { viewBox: `0 0 ${width} ${(placed.at(-1)?.y ?? 16) + 50}`, role: "img", "aria-label": "The Nexus and its nodes" },
    ...placed.map(({ peer, x, y }) => svg("line", { class: `link ${toneOf(peer)}`, x1: hub.x, y1: hub.y, x2: x, y2: y })),
    svg("circle", { class: "hub", cx: hub.x, cy: hub.y, r: 15 }),
    svg("text", { x: hub.x, y: 13, "text-anchor": "middle" }, "Nexus"),
    ...placed.map(({ peer, x, y }) => svg("g", {},
      svg("title", {}, nameOf(peer)),
      svg("circle", { class: `peer ${toneOf(peer)}`, cx: x, cy: y, r: 11 }),
      svg("text", { x, y: y + 30, "text-anchor": "middle" }, shorten(nameOf(peer), 13)),
      svg("text", { class: "muted", x, y: y + 45, "text-anchor": "middle" }, peer.state))));
}

/** @param {Column[]} columns @returns {HTMLElement[]} */
function columnRows(columns, prefix = "") {
  return columns.flatMap(column => {
    const meaning = [column.identifier && "identifier", column.hidden && "hidden", column.description, column.values?.join(", ")];
    const row = html("tr", {},
      html("td", {}, html("code", {}, prefix + column.name)), html("td", {}, column.type), html("td", {}, meaning.filter(Boolean).join(" · ")));
    return [row, ...columnRows(column.fields ?? [], `${prefix}${column.name}.`)];
  });
}

/** Reads a dictionary each time that it is opened, since that is a call to the node. @param {Resource} resource @param {Peer} peer */
function dictionary(resource, peer) {
  const body = html("div", { class: "scroll" });
  const details = html("details", {}, html("summary", {}, resource.name), body);
  details.ontoggle = async () => {
    if (!details.open) return;
    const token = tokens.get(peer.peerId);
    if (peer.tokenHeader && !token) {
      body.replaceChildren(html("p", { class: "muted" }, "Choose this node's tool in the playground, enter your token, and open this again."));
      return;
    }
    try {
      const { contents } = await request("resources/read", { uri: resource.uri }, token);
      const table = JSON.parse(contents[0].text);
      const head = html("tr", {}, ...["Column", "Type", "Meaning"].map(title => html("th", {}, title)));
      body.replaceChildren(html("p", { class: "muted" }, `Policy: ${table.policy}. ${table.note ?? ""}`), html("table", {}, head, ...columnRows(table.columns)));
    } catch (error) {
      body.replaceChildren(failure(error));
    }
  };
  return details;
}

/** @param {Peer} peer @param {Route[]} routes @param {Resource[]} resources */
function card(peer, routes, resources) {
  const section = html("section", { class: "card" }, html("div", { class: "row" },
    html("h3", {}, nameOf(peer)),
    html("span", { class: `badge ${toneOf(peer)}` }, peer.state),
    html("span", { class: "badge muted" }, peer.tokenHeader ? "needs a token" : "public"),
    html("code", { class: "muted", title: peer.peerId }, `…${peer.peerId.slice(-8)} ${peer.version ?? ""}`)));
  // The status is asked for without tokens, so their lack is no fault of the node.
  if (peer.problem && !(peer.state === "live" && peer.tokenHeader)) section.append(html("p", { class: "bad" }, peer.problem));
  for (const route of routes.filter(({ peerId }) => peerId === peer.peerId)) {
    const own = resources.filter(({ uri, description }) => uri.startsWith("liop://schema/") && description?.endsWith(` in ${route.remoteName}.`));
    section.append(html("p", {}, html("code", {}, route.tool)), ...own.map(resource => dictionary(resource, peer)));
  }
  return section;
}

/** @param {Peer[]} peers @param {Route[]} routes */
async function showNodes(peers, routes) {
  /** @type {[{tools: {name: string, description: string, inputSchema: any}[]}, {resources: Resource[]}]} */
  const [{ tools }, { resources }] = await Promise.all([request("tools/list"), request("resources/list")]);
  byId("nodes").replaceChildren(...peers.map(peer => card(peer, routes, resources)));
  offer(routes.flatMap(({ tool: name, peerId }) => {
    const tool = tools.find(listed => listed.name === name);
    const needsToken = peers.some(peer => peer.peerId === peerId && peer.tokenHeader);
    return tool?.inputSchema.properties?.payload ? [{ name, peerId, needsToken, description: tool.description }] : [];
  }));
}

let shown = "";

async function refresh() {
  const summary = byId("summary");
  try {
    const status = await callTool("LiopMeshStatus");
    /** @type {Peer[]} */
    const peers = status.nodes ?? [];
    // Redrawing closes the dictionaries, so it waits for a change that they show.
    const state = JSON.stringify([peers.map(peer => [peer.peerId, peer.name, peer.state, peer.problem]), status.routes]);
    if (state !== shown) await showNodes(peers, status.routes ?? []);
    shown = state;
    byId("picture").replaceChildren(picture(peers, byId("picture").clientWidth - 32));
    const live = peers.filter(peer => peer.state === "live").length;
    summary.className = status.problem ? "bad" : "muted";
    summary.textContent = status.problem ?? `Nodes live: ${live} of ${peers.length} · calls through this Nexus: ${status.calls}`;
  } catch (error) {
    summary.className = "bad";
    summary.textContent = `The Nexus does not answer, so this page may be out of date. Trying again. (${error})`;
  }
  setTimeout(refresh, pollMilliseconds);
}

refresh();
