// Starts `afsmc view`, and opens its page in Chromium. AFSMC names the command.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

export function launch() {
  const folders = process.env.PATH.split(delimiter);
  return chromium.launch({
    executablePath: folders.map((folder) => join(folder, "chromium")).find(existsSync) ?? "chromium",
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
  });
}

/** The page, at a laptop's size. `problems` collects its errors, and any request to another server. */
export async function view(browser, args, { env, cwd, ...options } = {}) {
  const server = spawn(process.env.AFSMC, ["view", ...args], {
    cwd,
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const address = String((await once(server.stdout, "data"))[0]).trim();
  const [page, problems] = [await browser.newPage({ viewport: { width: 1366, height: 740 }, ...options }), []];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on(
    "console",
    (line) => line.type() === "error" && !/status of 4\d\d/.test(line.text()) && problems.push(line.text()),
  );
  page.on("request", (request) => request.url().startsWith(address) || problems.push(request.url()));
  await page.goto(address);
  const close = async () => {
    await page.close();
    server.kill();
    await once(server, "exit");
  };
  return { page, problems, close };
}

/** A machine of 1,000 states: in one ring, or in rings of ten inside rings of ten. */
export function thousandStates(isNested) {
  const ring = (prefix, size, event, inside) =>
    Array.from({ length: size }, (_, n) => {
      const next = `${prefix}${(n + 1) % size}`;
      return `state ${prefix}${n} {\non ${event} -> ${next}\n${inside(`${prefix}${n}`)}\n}`;
    }).join("\n");
  const leaves = (name) => ring(`${name}_`, 9, "next", () => "");
  const states = isNested
    ? ring("a", 10, "jump", (name) => ring(`${name}_`, 10, "skip", leaves))
    : ring("s", 1000, "next", () => "on jump -> s0");
  return `machine large\nevent next, jump${isNested ? ", skip" : ""}\n${states}\n`;
}
