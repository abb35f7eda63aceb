// The official TypeScript clients, against the agent on stdio and the Nexus's /mcp.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, StreamableHTTPClientTransport, type VersionNegotiationMode } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HTTPV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { liop, newHome, rows, start, startDemo } from "./demo.ts";

const vault = "Analyze_Synthetic_Medical_Records";
const bank = "Analyze_Synthetic_Bank_Transactions";
const oracle = "Analyze_HFT_Market_Data";
const tokens = { vault: "vault-local-test-token", bank: "bank-local-test-token" };
const modern = "2026-07-28";
/** Room for the noise of a private table. */
const margin = 200;

const nexus = await startDemo();
const url = new URL("/mcp", nexus);
const http = { requestInit: { headers: { "LIOP-Token-Vault": tokens.vault, Authorization: `Bearer ${tokens.bank}` } } };
const stdio = () => ({
  command: liop,
  env: {
    LIOP_HOME: newHome(),
    LIOP_NEXUS_URL: nexus,
    LIOP_EXPECTED_PROVIDERS: "3",
    LIOP_LOG_LEVEL: "error",
    LIOP_TOKEN_VAULT: tokens.vault,
    LIOP_TOKEN_BANK: tokens.bank,
  },
});

async function connect(version: "v1" | VersionNegotiationMode, transport: "stdio" | "http") {
  const info = { name: "liop-e2e", version: "1" };
  const announced = new Set<string>();
  const errors: Error[] = [];
  const onChanged = (error: Error | null, tools: { name: string }[] | null) => {
    if (error) errors.push(error);
    for (const tool of tools ?? []) announced.add(tool.name);
  };
  const listChanged = { tools: { debounceMs: 0, onChanged } };
  let client: Client | ClientV1;
  if (version === "v1") {
    client = new ClientV1(info, { listChanged });
    await client.connect(transport === "stdio" ? new StdioV1(stdio()) : new HTTPV1(url, http));
  } else {
    client = new Client(info, { listChanged, versionNegotiation: { mode: version } });
    await client.connect(transport === "stdio" ? new StdioClientTransport(stdio()) : new StreamableHTTPClientTransport(url, http));
    assert.equal(client.getNegotiatedProtocolVersion(), version === "legacy" ? "2025-11-25" : modern);
  }
  client.onerror = (error) => errors.push(error);
  after(() => client.close());
  return { client, announced, errors };
}

async function eventually(what: string, holds: () => boolean | Promise<boolean>) {
  for (const end = Date.now() + 20_000; !(await holds()); await sleep(50)) {
    assert.ok(Date.now() < end, `never happened: ${what}`);
  }
}

async function analyze(client: Client | ClientV1, name: string, payload: string) {
  const result = await client.callTool({ name, arguments: { payload } });
  const [{ text }] = result.content as { text: string }[];
  return { text, isError: result.isError, structured: result.structuredContent };
}

const versions = { v1: "v1", "v2 legacy": "legacy", "v2 auto": "auto", "v2 pinned": { pin: modern } } as const;
const cases = Object.entries(versions).flatMap(([label, version]) =>
  (["stdio", "http"] as const).map((transport) => ({ name: `${label} on ${transport}`, version, transport })),
);

for (const { name, version, transport } of cases) {
  test(name, async () => {
    const { client, announced, errors } = await connect(version, transport);
    await eventually("every tool is listed", async () => {
      const listed = (await client.listTools()).tools.map((tool) => tool.name);
      return [vault, bank, oracle, "LiopMeshStatus", "LiopCall"].every((tool) => listed.includes(tool));
    });

    for (const tool of [vault, bank, oracle]) {
      const { text, isError, structured } = await analyze(client, tool, "return env.records.length");
      assert.ok(!isError, text);
      const answer = JSON.parse(text);
      assert.deepEqual(structured, answer);
      assert.ok(answer.zk_receipt);
      assert.ok(Math.abs(answer.computation_result - rows) <= (tool === oracle ? 0 : margin), `${tool}: ${text}`);
    }
    const thrown = await analyze(client, oracle, "return missing + 1");
    assert.equal(thrown.isError, true);
    assert.match(thrown.text, /missing/);
    await assert.rejects(analyze(client, "no_such_tool", "return 1"), { code: -32602 });

    const [template] = (await client.listResourceTemplates()).resourceTemplates;
    const uri = template.uriTemplate.replace("{table}", "patients");
    assert.ok((await client.listResources()).resources.some((resource) => resource.uri === uri));
    assert.match(JSON.stringify((await client.readResource({ uri })).contents), /body mass index/);
    const prompt = (await client.listPrompts()).prompts.find(({ name }) => name.startsWith("liop_blind_analyst"));
    assert.ok(prompt);
    assert.match(JSON.stringify((await client.getPrompt({ name: prompt.name })).messages), /env\.records/);

    const table = name.replaceAll(" ", "_");
    const file = join(newHome(), `${table}.csv`);
    writeFileSync(file, "n\n1\n2\n");
    start(["serve", file, "--policy", "open", "--mesh", "--public"], { LIOP_NEXUS_URL: nexus });
    await eventually("list_changed brings the new node's tool", () => announced.has(`analyze_${table}`));
    assert.equal(JSON.parse((await analyze(client, `analyze_${table}`, "return env.records.length")).text).computation_result, 2);
    assert.deepEqual(errors, []);
  });
}
