// Runs the liop binary that ./run has built beside this file.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";

export const liop = join(import.meta.dirname, "liop");
export const rows = 10_000;

/** A home of its own, so that the user's identity and tokens play no part. */
export const newHome = () => mkdtempSync(join(import.meta.dirname, "home-"));

/** Starts liop, and stops it when the current test or file ends. */
export function start(args: string[], env: Record<string, string>) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("LIOP_") || name === "LIOP_ENGINE_WASM");
  const child = spawn(liop, args, {
    env: { ...Object.fromEntries(inherited), LIOP_HOME: newHome(), LIOP_LOG_LEVEL: "error", ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  after(async () => {
    child.kill();
    await exited;
  });
  return child;
}

/** Starts the demo mesh and returns the URL of its Nexus. */
export async function startDemo(): Promise<string> {
  const demo = start(["demo", "--free-ports"], { LIOP_DATASET_SCALE: String(rows / 100_000) });
  let nexus: string | undefined;
  for await (const line of createInterface(demo.stdout)) {
    nexus ??= /Nexus\s+(http:\S+)\/health/.exec(line)?.[1];
    if (nexus && line.includes("The demo is running")) return nexus;
  }
  throw new Error("liop demo ended before it was ready");
}
