// @ts-check
// A client for the Nexus's /mcp, in the revision that needs no session.

const revision = "2026-07-28";

/**
 * @param {string} method
 * @param {{name?: string, uri?: string, arguments?: object}} params
 * @param {string} token
 * @returns {Promise<any>}
 */
export async function request(method, params = {}, token = "") {
  const headers = new Headers({
    "Content-Type": "application/json",
    Accept: "application/json, text/event-stream",
    "Mcp-Protocol-Version": revision,
    "Mcp-Method": method,
  });
  const name = params.name ?? params.uri;
  if (name) headers.set("Mcp-Name", name);
  if (/[^!-~]/.test(token)) throw new Error("A token has no spaces or special characters. Paste it again.");
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const _meta = { "io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": {} };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } });

  const response = await fetch("mcp", { method: "POST", headers, body });
  const type = response.headers.get("Content-Type") ?? "";
  const text = await response.text();
  // In a stream of events, the reply is the last.
  const json = type.includes("json") ? text : text.split("\n").findLast(line => line.startsWith("data:"))?.slice("data:".length);
  if (!json) throw new Error(`HTTP ${response.status}: ${text}`);
  const reply = JSON.parse(json);
  if (reply.error) throw new Error(reply.error.message);
  return reply.result;
}

/** Returns a tool's JSON result, and throws its refusal. @param {string} name @param {object} args */
export async function callTool(name, args = {}, token = "") {
  const result = await request("tools/call", { name, arguments: args }, token);
  const text = result.content[0]?.text ?? "";
  if (result.isError) throw new Error(text);
  return JSON.parse(text);
}
