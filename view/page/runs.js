// Finds a run in the store.
/** @import { Machine } from "./types.d.ts" */
import { reasonOf, request } from "./api.js";
import { button, byId, counted, fill, inputById, make, onSubmit } from "./dom.js";

export class Runs {
  #searches = 0;
  #open;

  /** @param {(key: string | null) => unknown} open */
  constructor(open) {
    this.#open = open;
    onSubmit(byId("search"), () => this.search());
    byId("search").oninput = () => this.search();
  }

  /** @param {Machine} machine */
  setMachine({ states }) {
    const { value } = inputById("search-state");
    fill(byId("search-state"), [
      new Option("In any state", ""),
      ...states.slice(1).map(({ name }) => new Option(name, name, false, name === value)),
    ]);
  }

  /** @param {string | null} after the last key that is listed, to add those after it */
  async search(after = null) {
    const search = ++this.#searches;
    const [key, state] = [inputById("search-key").value, inputById("search-state").value || null];
    const found = await request("runs", { key, state, after }).catch(reasonOf);
    if (search !== this.#searches) return;
    const { runs, more, count } = typeof found === "string" ? { runs: [], more: false, count: 0 } : found;
    const rows = runs.map((run) =>
      make(
        "tr",
        "code",
        make(
          "td",
          "",
          button(run.key ?? "the run", () => this.#open(run.key), "link"),
        ),
        make("td", "", run.states.join(" + "), run.halted && make("span", "fault", " (ended by a fault)")),
        make("td", "", String(run.steps)),
        make("td", "", run.idle),
      ),
    );
    fill(byId("runs"), [...(after === null ? [] : byId("runs").children), ...rows]);
    const none = after === null && runs.length === 0 ? "None fits. " : "";
    byId("run-count").textContent =
      typeof found === "string" ? found : `${none}The store has ${counted(count, "run")}.`;
    Object.assign(byId("more-runs"), { hidden: !more, onclick: () => this.search(runs.at(-1)?.key) });
  }
}
