// The steps around the one that is shown, and saving them as a test.
/** @import { Moment, Step } from "./types.d.ts" */
import { reasonOf, request } from "./api.js";
import { byId, dialogById, enable, fill, inputById, make, onSubmit } from "./dom.js";

/** How many arrows and ops a row can show on one line. */
const MOST_IN_LINE = 6;

/** @param {Step} step @param {boolean} isOpen */
function row(step, isOpen) {
  const result = [
    step.reason &&
      make(
        "span",
        step.outcome === "handled" ? "warning" : step.outcome,
        step.outcome === "handled" ? step.reason : `${step.outcome}: ${step.reason}`,
      ),
    ...step.arrows.map((arrow) => make("span", "", arrow)),
    ...step.ops.map((op) => make("span", "op", op)),
  ];
  return make(
    "li",
    "",
    make("div", "faint", String(step.step)),
    make("div", "faint", step.time),
    make("div", "", step.input),
    make("div", "", ...(isOpen ? result : result.slice(0, MOST_IN_LINE))),
  );
}

/** @param {Moment} moment @param {number | null} loop the step at which a counterexample's loop begins @param {(step: number) => unknown} go */
export function showTimeline({ at, last, steps }, loop, go) {
  const rows = steps.map((step) => {
    const item = Object.assign(row(step, step.step === at), {
      onclick: () => step.step === at || go(step.step),
      ariaCurrent: step.step === at ? "step" : null,
    });
    item.classList.toggle("later", step.step > at);
    item.classList.toggle("loop", loop !== null && step.step >= loop);
    return item;
  });
  const { scrollTop } = byId("steps");
  fill(byId("steps"), rows);
  byId("steps").scrollTop = scrollTop;
  const current = rows.findIndex((item) => item.ariaCurrent);
  for (const item of [rows[current + 1], rows[current]]) item?.scrollIntoView({ block: "nearest" });
  Object.assign(inputById("slider"), { max: last, value: at });
  byId("position").textContent = `step ${at} of ${last}`;
  for (const id of ["first", "back"]) enable(id, at > 0);
  for (const id of ["forward", "last"]) enable(id, at < last);
}

/** @param {number} at */
export async function offerTest(at) {
  const [dialog, name, note] = [dialogById("test-dialog"), inputById("test-name"), byId("test-note")];
  /** @param {boolean} append */
  const write = async (append) => {
    try {
      byId("test-text").textContent = await request("test", { at, name: name.value, append });
      note.textContent = "";
      if (append) dialog.close();
    } catch (failure) {
      Object.assign(note, { className: "error", textContent: reasonOf(failure) });
    }
  };
  name.oninput = () => write(false);
  onSubmit(byId("test-form"), () => write(true));
  byId("test-close").onclick = () => dialog.close();
  byId("test-copy").onclick = async () => {
    getSelection()?.selectAllChildren(byId("test-text"));
    await navigator.clipboard.writeText(byId("test-text").textContent ?? "");
    Object.assign(note, { className: "passed", textContent: "Copied." });
  };
  byId("test-text").textContent = "";
  await write(false);
  dialog.showModal();
  name.select();
}
