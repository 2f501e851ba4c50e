// `AFSMC=target/release/afsmc node tests/view/clicks.js [FOLDER]` times clicks on every example and on 1,000 states:
// from the click to the frame after the one that shows its step. With a folder, it also saves screenshots there.
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { launch, thousandStates, view } from "./browser.js";

const CLICKS = 20;
const [examples, scratch] = [
  fileURLToPath(new URL("../../examples", import.meta.url)),
  mkdtempSync(join(tmpdir(), "afsmc-view-")),
];
writeFileSync(join(scratch, "flat-1000.afsm"), thousandStates(false));
writeFileSync(join(scratch, "nested-1000.afsm"), thousandStates(true));
const lines = (count, make) => Array.from({ length: count }, (_, n) => make(n)).join("\n");
const region = (n) =>
  `state r${n} { state a${n} { on next -> b${n} }; state b${n} { on next, jump -> c${n} }; state c${n} { on next -> a${n} } }`;
writeFileSync(
  join(scratch, "regions-1000.afsm"),
  `machine m\nevent next, jump\nparallel all {\n${lines(250, region)}\n}`,
);
const knot = (n) => `state s${n} { on next -> s${(n + 1) % 1000}; on jump -> s${(n * 7919 + 13) % 1000} }`;
writeFileSync(join(scratch, "tangled-1000.afsm"), `machine m\nevent next, jump\n${lines(1000, knot)}`);
const files = [examples, scratch].flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));

/** In the page: clicks the first button that can move the run, or goes back once the run has ended. */
function click(round) {
  const buttons = [...document.querySelectorAll("#requests .primary, #events .send")].filter((own) => own.offsetParent);
  const [button, start] = [buttons[round % 2] ?? buttons[0] ?? document.getElementById("first"), performance.now()];
  return new Promise((resolve) => {
    const painted = () => requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
    new MutationObserver((_, observer) => painted(observer.disconnect())).observe(document.getElementById("position"), {
      childList: true,
    });
    button.click();
  });
}

const browser = await launch();
for (const file of files.filter((file) => file.endsWith(".afsm") && file.includes(process.env.ONLY ?? ""))) {
  const began = performance.now();
  const { page, close } = await view(browser, [file]);
  await page.locator("#picture .active").first().waitFor();
  const [opened, times] = [performance.now() - began, []];
  for (let round = 0; round < CLICKS; round++) {
    times.push(await page.evaluate(click, round));
    await page.waitForTimeout(30);
    for (const colorScheme of process.argv[2] && round === 2 ? ["dark", "light"] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(process.argv[2], `${basename(file, ".afsm")}-${colorScheme}.png`) });
    }
  }
  const [median, worst] = [CLICKS / 2, -1].map((rank) =>
    Math.round(times.toSorted((one, other) => one - other).at(rank)),
  );
  console.log(`${basename(file)}: opens in ${Math.round(opened)} ms; a click takes ${median} ms, at worst ${worst}`);
  await close();
}
await browser.close();
rmSync(scratch, { recursive: true });
