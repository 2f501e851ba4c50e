// The page of `afsmc view`, as a user works it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { launch, thousandStates, view } from "./browser.js";

const SHOP = readFileSync(new URL("shop.afsm", import.meta.url), "utf8");
const MARKUP = "<img src=x onerror=alert(1)></svg><script>alert(2)</script>";
const browser = await launch();
after(() => browser.close());

/** Runs a test on a page that shows `m.afsm` in a folder of its own. */
function onPage(name, { source = SHOP, args = [], prepare = () => {}, env }, body) {
  test(name, async () => {
    const cwd = mkdtempSync(join(tmpdir(), "afsmc-view-"));
    const file = join(cwd, "m.afsm");
    const afsmc = (args, input) =>
      execFileSync(process.env.AFSMC, args, { cwd, input, stdio: "pipe", encoding: "utf8" });
    writeFileSync(file, source);
    prepare(afsmc);
    const { page, problems, close } = await view(browser, ["m.afsm", "--model", "none", ...args], { cwd, env });
    const see = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
    const press = (name) => page.getByRole("button", { name, exact: true }).first().click();
    try {
      await body({ page, see, press, isIn: (state) => see("#picture .active > .title", state), afsmc, file, cwd });
      assert.deepEqual(problems, []);
    } finally {
      await close();
      rmSync(cwd, { recursive: true });
    }
  });
}

onPage("events, answers, replies and the clock move the run, which is saved as a test", {}, async (tools) => {
  const { page, see, press, isIn, afsmc } = tools;
  await page.getByLabel("count").fill("7");
  await see(".effect.refused", /order.count < 5.*now tries = 0/s);
  await page.getByLabel("count").fill("many");
  await see(".effect.invalid", "`order.count`");
  await page.getByLabel("count").fill("3");
  await page.getByLabel("note").fill(MARKUP);
  await press("order");
  await isIn("reading");
  await see("#values .changed", MARKUP);
  await see("#timers", "in 1m");
  await page.getByLabel("confidence").fill("0.5");
  await see("#requests .effect", "else: unsure");
  await press("Ask the model");
  await see("#requests .effect", "no model answers");
  await page.getByLabel("confidence").fill("0.9");
  await press("Answer");
  await isIn("paying");
  await press("Fail");
  await see("#steps", "failed: it failed");
  await press("To the next timer");
  await see("#requests", "try 2");
  await page.getByLabel("value", { exact: true }).fill("R-1");
  await press("Reply");
  await see("#ended", "finished");
  assert.equal(await page.locator("img, svg script, .request b").count(), 0);

  await press("Save as a test");
  await see("#test-text", 'reply charge "R-1"');
  await press("Add to the file");
  await page.locator("#tab-checks").click();
  await see("#panel-checks .passed", "passed");
  assert.match(afsmc(["test", "m.afsm"]), /a run from the page/);
});

onPage("the keyboard alone goes back, and on in another way", {}, async ({ page, see, isIn, press }) => {
  await isIn("idle");
  await page.keyboard.press("e");
  await page.keyboard.press("Enter");
  await isIn("reading");
  await page.keyboard.press("Escape");
  await page.keyboard.press("t");
  await see("#position", "step 3 of 3");
  await page.keyboard.press("ArrowLeft");
  await page.keyboard.press("ArrowLeft");
  await see("#position", "step 1 of 3");
  await page.getByRole("button", { name: "cancel" }).press("Enter");
  await see("#position", "step 2 of 2");
  await press("Back to the earlier run");
  await see("#position", "step 3 of 3");

  await page.keyboard.press("/");
  await page.keyboard.type("busy\n");
  await see("#picture g:focus", "busy");
  await page.keyboard.press("Enter");
  await see("#picture g:focus", "2 states inside");
  const width = async () => (await page.locator("#picture svg").boundingBox()).width;
  const before = await width();
  await page.keyboard.press("+");
  assert.ok((await width()) > before);
});

onPage("each property has its verdict, and a counterexample is stepped through", {}, async ({ page, see }) => {
  await page.locator("#tab-checks").click();
  await see(".item:has(.proved)", "orders_are_small");
  await page.locator(".item:has(.refuted)", { hasText: "one_try" }).getByRole("button").click();
  await see("#steps [aria-current] .fault", "one_try");
  await page.keyboard.press("Home");
  await see("#position", "step 0 of");
  await page.locator("#tab-checks").click();
  await page.locator(".item:has(.refuted)", { hasText: "always_pays" }).getByRole("button").click();
  await see("#banners", "it can repeat for ever");
  await see("#steps .loop");
});

onPage("a saved file is read again, with its mistakes in place and the run kept", {}, async (tools) => {
  const { see, press, isIn, file } = tools;
  await press("order");
  await isIn("reading");
  writeFileSync(file, SHOP.replace("on cancel -> idle", "on cancel -> idel"));
  await see(".source-line:has(mark.error) + .mistake", "idel");
  await see("#banners", "1 error");
  rmSync(file);
  await see("#banners", "cannot read");
  writeFileSync(file, SHOP.replaceAll("reading", "listening"));
  await isIn("listening");
});

onPage(
  "a file that has never compiled shows its mistakes",
  { source: "machine m\nstate a { on go }" },
  async (tools) => {
    await tools.see(".mistake", "go");
    writeFileSync(tools.file, "machine m\nstate a");
    await tools.isIn("a");
  },
);

const orders = Array.from({ length: 120 }, (_, n) => ({ event: "order", who: `c${n}`, size: "small", count: 2 }));
const stored = [
  ...orders,
  { ...orders[0], who: MARKUP },
  { answer: "tone", who: "c7", choice: "calm", confidence: 0.9 },
];
const keep = (afsmc) =>
  afsmc(
    "run m.afsm --key who --store runs --model none --clock virtual".split(" "),
    stored.map((line) => JSON.stringify(line)).join("\n"),
  );

onPage(
  "a stored run is found, walked through and copied, and stays as it was",
  { args: ["--store", "runs"], prepare: keep },
  async (tools) => {
    const { page, see, press, isIn, cwd } = tools;
    const before = readFileSync(join(cwd, "runs"));
    await page.locator("#tab-runs").click();
    await see("#runs", MARKUP);
    await press("More");
    await see("#runs tr:nth-child(100)");
    await page.getByLabel("Key begins with").fill("c11");
    await page.waitForFunction(() => document.querySelectorAll("#runs tr").length === 11);
    await page.getByLabel("Key begins with").fill("");
    await page.getByLabel("In the state").selectOption("paying");
    await page.waitForFunction(() => document.querySelectorAll("#runs tr").length === 1);
    await press("c7");
    await isIn("paying");
    await page.keyboard.press("ArrowLeft");
    await isIn("reading");
    await press("Go on from this step, in a copy");
    await press("cancel");
    await see("#steps [aria-current]", "cancel");
    assert.deepEqual(readFileSync(join(cwd, "runs")), before);
  },
);

onPage("with a token, the page asks for it", { env: { AFSMC_TOKEN: "open sesame" } }, async ({ page, isIn }) => {
  await page.getByLabel("The token").fill("open sesame");
  await page.keyboard.press("Enter");
  await isIn("idle");
});

for (const [isNested, second] of [
  [false, "s1"],
  [true, "a0"],
]) {
  onPage(
    `1,000 states, nested: ${isNested}`,
    { source: thousandStates(isNested) },
    async ({ page, see, press, isIn }) => {
      await press("next");
      await see("#position", "step 1 of 1");
      await isIn(second);
      await page.getByLabel("Find a state").fill(isNested ? "a7_7_7" : "s777");
      await page.keyboard.press("Enter");
      await see("#picture g:focus", isNested ? "a7_7_7" : "s777");
      await page.getByLabel("Active only").check();
      await page.waitForFunction(() => document.querySelectorAll("#picture .title").length < 10);
    },
  );
}

test("every example opens in both themes, and nothing sticks out of a laptop's window", async () => {
  const folder = new URL("../../examples/", import.meta.url);
  for (const name of readdirSync(folder).filter((name) => name.endsWith(".afsm"))) {
    const { page, problems, close } = await view(browser, [name, "--max-states", "1000"], { cwd: folder });
    try {
      await page.locator("#picture .active").first().waitFor();
      const paper = () => page.evaluate(() => getComputedStyle(document.querySelector("#picture rect")).fill);
      const light = await paper();
      await page.getByRole("button", { name: "Dark" }).click();
      assert.notEqual(await paper(), light);
      const overflows = (selector) =>
        [...document.querySelectorAll(selector)].some((own) => own.scrollWidth > own.clientWidth);
      assert.equal(await page.evaluate(overflows, "html, aside, .bar, #steps"), false, name);
      assert.deepEqual(problems, [], name);
    } finally {
      await close();
    }
  }
});
