// Each property's verdict, the other findings, and the tests.
/** @import { Finding, Source, Story } from "./types.d.ts" */
import { button, byId, counted, fill, make } from "./dom.js";

const MARKS = { proved: "✓", refuted: "✗", unproved: "?" };
/** What a ✓ means, where that is easily taken for more. @type {Record<string, string>} */
const PROVED = { recoverable: "Every run can get back there. None has to.", reachable: "Some run gets there." };

/**
 * @param {Source} source
 * @param {(story: Story, title: string, className: string) => unknown} play
 * @param {(finding: Finding) => unknown} locate
 */
export function showChecks({ properties, findings, faults, tests, isChecked, isBroken }, play, locate) {
  const propertyRows = properties.map(({ name, kind, claim, verdict, run }) => {
    const finding = findings.find((own) => own.property === name && own.severity === "error");
    const title =
      finding?.text.split("\n")[0] ?? `${verdict === "proved" ? "A run that shows" : "A run that breaks"} \`${name}\``;
    const remark = finding?.text ?? (verdict === "proved" && PROVED[kind]);
    return make(
      "div",
      "item",
      make("b", verdict ?? "faint", verdict ? `${MARKS[verdict]} ${verdict}` : "…"),
      make(
        "div",
        "",
        make("p", "code", make("span", "faint", `${kind} `), make("b", "", name), `: ${claim}`),
        remark && make("p", finding ? "" : "faint", remark),
      ),
      run && button(verdict === "proved" ? "Show a run" : "Step through", () => play(run, title, verdict ?? "")),
    );
  });
  const others = findings.filter(
    (own) => own.severity !== "error" || !properties.some(({ name }) => name === own.property),
  );
  const findingRows = others.map((finding) => {
    const { severity, code, line, text, run } = finding;
    return make(
      "div",
      "item",
      make("b", severity, severity),
      make(
        "div",
        "",
        button(`${code}, line ${line}`, () => locate(finding), "link code"),
        make("p", "", text),
      ),
      run && button("Step through", () => play(run, text.split("\n")[0], severity)),
    );
  });
  findingRows.push(...faults.map((text) => make("div", "item", make("b", "error", "error"), make("p", "", text))));
  const testRows = tests.map(({ name, passed }) =>
    make("div", "item", make("b", passed ? "passed" : "failed", passed ? "✓ passed" : "✗ failed"), make("p", "", name)),
  );
  const none = isBroken ? "Nothing is proved while the file has errors." : "The machine has no property.";
  fill(byId("panel-checks"), [
    make("h2", "", "Properties"),
    ...(properties.length > 0 ? propertyRows : [make("p", "faint", none)]),
    ...(findingRows.length > 0 ? [make("h2", "", "Findings"), ...findingRows] : []),
    ...(tests.length > 0 ? [make("h2", "", "Tests"), ...testRows] : []),
  ]);
  // A built table has verdicts and no findings.
  const failures =
    faults.length +
    others.filter((own) => own.severity === "error").length +
    properties.filter((own) => own.verdict && own.verdict !== "proved").length;
  if (failures > 0 || isBroken) setBadge("error", `✗ ${failures || ""}`);
  else if (isChecked)
    setBadge(others.length > 0 ? "warning" : "proved", others.length > 0 ? counted(others.length, "warning") : "✓");
  else showProgress(0);
}

/** @param {number} states */
export function showProgress(states) {
  setBadge("faint", states > 0 ? `proving, ${counted(states, "state")}` : "proving");
}

/** @param {string} className @param {string} textContent */
function setBadge(className, textContent) {
  Object.assign(byId("checks-badge"), { className, textContent });
}
