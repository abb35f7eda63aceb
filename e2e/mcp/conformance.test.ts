// The official conformance scenarios that need no fixture tools, against the Nexus's /mcp.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { newHome, startDemo } from "./demo.ts";

const legacy = "2025-11-25";
const modern = "2026-07-28";
const scenarios: Record<string, string[]> = {
  "tools-list": [legacy, modern],
  "resources-list": [legacy, modern],
  "prompts-list": [legacy, modern],
  "server-sse-multiple-streams": [legacy, modern],
  "dns-rebinding-protection": [legacy, modern],
  "server-initialize": [legacy],
  ping: [legacy],
  "server-session-lifecycle": [legacy],
  caching: [modern],
  "sep-2164-resource-not-found": [modern],
  "http-header-validation": [modern],
  "server-stateless": [modern],
};

/** Checks that call a tool which only the suite's own fixture server has. */
const needFixtures = new Set([
  "sep-2575-server-rejects-undeclared-capability",
  "sep-2575-missing-capability-http-400",
  "sep-2575-http-server-no-independent-requests-on-stream",
  "sep-2575-server-no-log-without-loglevel",
  "sep-2575-server-sends-prompts-list-changed-on-subscription",
  "sep-2575-server-sends-tools-list-changed-on-subscription",
]);

type Check = { id: string; status: string; errorMessage?: string };

const nexus = await startDemo();
const conformance = join(import.meta.dirname, "node_modules/.bin/conformance");

for (const [scenario, revisions] of Object.entries(scenarios)) {
  for (const revision of revisions) {
    test(`${scenario} at ${revision}`, async () => {
      const results = newHome();
      const args = ["server", "--url", `${nexus}/mcp`, "--scenario", scenario, "--spec-version", revision, "--output-dir", results];
      // The checks decide, because the exit status also counts those that need fixtures.
      const output = await new Promise<string>((resolve) => execFile(conformance, args, (_, stdout, stderr) => resolve(stdout + stderr)));
      const checks = globSync(join(results, "**/checks.json")).flatMap((file): Check[] => JSON.parse(readFileSync(file, "utf8")));
      assert.ok(checks.some(({ status }) => status === "SUCCESS"), output);
      const faults = checks.filter(({ id, status }) => ["FAILURE", "WARNING"].includes(status) && !needFixtures.has(id));
      assert.deepEqual(faults.map(({ id, status, errorMessage }) => `${status} ${id}: ${errorMessage}`), []);
    });
  }
}
