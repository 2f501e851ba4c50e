// The picture, which the server draws: marks, zoom and folds.
/** @import { Machine, Moment } from "./types.d.ts" */
import { Refusal, request } from "./api.js";
import { banner, button, byId, fill, inputById } from "./dom.js";

/** A larger machine opens folded. */
const MOST_STATES = 120;
const FEWEST_STATES = 5;
/** How many active states are named under the picture, where some may be out of sight. */
const MOST_LEAVES = 12;
/** A picture opens no smaller than this, so that it can be read. */
const LEGIBLE = 0.8;

export class Picture {
  #frame = byId("picture");
  /** @type {Machine["states"]} */
  #states = [];
  /** By name, so that they outlast an edit. @type {Set<string>} */
  #folded = new Set();
  /** The states that have children. @type {Set<number>} */
  #parents = new Set();
  /** @type {Moment | undefined} */
  #moment;
  /** The request that the picture is from. */
  #drawn = "";
  /** Each state's and each handler's elements. @type {{state: Map<number, SVGElement[]>, handlers: Map<number, SVGElement[]>}} */
  #parts = { state: new Map(), handlers: new Map() };
  /** @type {SVGElement[]} */
  #marked = [];
  /** The states that have become active. @type {SVGElement[]} */
  #entered = [];
  #scale = 1;
  /** Until the user zooms, the scale follows the picture and the window. */
  #isAutomatic = true;

  constructor() {
    byId("zoom-in").onclick = () => this.zoom(1.25);
    byId("zoom-out").onclick = () => this.zoom(0.8);
    byId("zoom-fit").onclick = () => this.fit();
    byId("fold-all").onclick = () => this.#fold([...this.#parents].map((id) => this.#states[id].name));
    byId("unfold-all").onclick = () => this.#fold([]);
    byId("only-active").onchange = () => this.#fold([...this.#folded]);
    byId("find").onchange = () => this.#find(inputById("find").value);
    this.#frame.onkeydown = (event) =>
      ["Enter", " "].includes(event.key) && this.#toggle(event) && event.preventDefault();
    this.#frame.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(-Math.max(-25, Math.min(25, event.deltaY)) / 100), event);
    };
    this.#listenForDrags();
    new ResizeObserver(() => this.#isAutomatic && this.#place()).observe(this.#frame, { box: "border-box" });
  }

  #listenForDrags() {
    let distance = 0;
    this.#frame.onpointerdown = () => {
      distance = 0;
    };
    this.#frame.onpointermove = (event) => {
      if (event.buttons !== 1 || event.pointerType !== "mouse") return;
      distance += Math.abs(event.movementX) + Math.abs(event.movementY);
      this.pan(-event.movementX, -event.movementY);
    };
    this.#frame.onclick = (event) => distance < 5 && this.#toggle(event);
  }

  /** @param {Machine} machine */
  setMachine({ states }) {
    const isFirst = this.#states.length === 0;
    [this.#states, this.#drawn] = [states, ""];
    this.#parents = new Set(states.map((state) => state.parent ?? 0).filter((parent) => parent > 0));
    for (const id of ["fold-all", "unfold-all"]) byId(id).hidden = this.#parents.size === 0;
    fill(
      byId("state-names"),
      states.slice(1).map((state) => new Option(state.name)),
    );
    if (!isFirst || states.length <= MOST_STATES) return;
    const depths = states.map((_, id) => this.#lineage(id).length);
    const sorted = depths.toSorted((one, other) => one - other);
    // A picture of a box or two would say nothing.
    const deepest = Math.max(sorted[FEWEST_STATES], sorted[MOST_STATES] - 1);
    this.#folded = new Set([...this.#parents].filter((id) => depths[id] >= deepest).map((id) => states[id].name));
  }

  /** A state and those around it, but for the machine. @param {number} id @returns {number[]} */
  #lineage(id) {
    return id === 0 ? [] : [id, ...this.#lineage(this.#states[id].parent ?? 0)];
  }

  /** @param {Moment} moment */
  async show(moment) {
    this.#moment = moment;
    const names = moment.active.filter((id) => id > 0 && !this.#parents.has(id)).map((id) => this.#states[id].name);
    fill(
      byId("leaves"),
      names.slice(0, MOST_LEAVES).map((name) => button(name, () => this.#find(name))),
    );
    await this.#draw();
    this.#mark();
    this.#follow();
  }

  async #draw() {
    const onlyActive = inputById("only-active");
    const active = (this.#moment?.active ?? []).filter((id) => id > 0 && !this.#parents.has(id));
    const part = onlyActive.checked
      ? { only: active, folded: [] }
      : { only: [], folded: [...this.#parents].filter((id) => this.#folded.has(this.#states[id].name)) };
    const wanted = JSON.stringify(part);
    if (wanted === this.#drawn) return;
    this.#drawn = wanted;
    try {
      const text = await request("picture", part);
      if (wanted === this.#drawn) this.#adopt(new DOMParser().parseFromString(text, "image/svg+xml").documentElement);
      if (!onlyActive.checked) banner("picture");
    } catch (failure) {
      this.#drawn = "";
      if (!(failure instanceof Refusal) || onlyActive.checked) throw failure;
      banner("picture", `Only the active states are drawn: ${failure.message}.`);
      onlyActive.checked = true;
      await this.#draw();
    }
  }

  /** @param {Element} svg */
  #adopt(svg) {
    svg.querySelector("title")?.remove();
    Object.assign(svg, { role: "group", ariaLabel: "The machine" });
    for (const kind of /** @type {const} */ (["state", "handlers"])) {
      const parts = new Map();
      for (const element of svg.querySelectorAll(`[data-${kind}]`)) {
        for (const id of (element.getAttribute(`data-${kind}`) ?? "").split(" ").map(Number)) {
          parts
            .set(id, parts.get(id) ?? [])
            .get(id)
            .push(element);
        }
      }
      this.#parts[kind] = parts;
    }
    for (const [id, [element]] of this.#parts.state) {
      if (!this.#parents.has(id) || inputById("only-active").checked) continue;
      const { name } = this.#states[id];
      element.classList.add("foldable");
      Object.assign(element, {
        tabIndex: 0,
        role: "button",
        ariaLabel: name,
        ariaExpanded: String(!this.#folded.has(name)),
      });
    }
    const { scrollLeft, scrollTop } = this.#frame;
    fill(this.#frame, [svg]);
    this.#place();
    this.#frame.scrollTo(scrollLeft, scrollTop);
  }

  #mark() {
    for (const element of this.#marked) element.classList.remove("active", "taken");
    const active = (this.#moment?.active ?? []).filter((id) => id > 0).flatMap((id) => this.#parts.state.get(id) ?? []);
    const taken = (this.#moment?.taken ?? []).flatMap((id) => this.#parts.handlers.get(id) ?? []);
    for (const element of active) element.classList.add("active");
    for (const element of taken) element.classList.add("taken");
    this.#entered = active.filter((element) => !this.#marked.includes(element));
    this.#marked = [...active, ...taken];
  }

  /** Brings a state that has just been entered into sight, unless one is. */
  #follow() {
    const frame = this.#frame.getBoundingClientRect();
    const leaves = this.#entered.flatMap((element) => element.querySelector(".leaf") ?? []);
    /** @param {Element} element */
    const isSeen = (element) => {
      const { left, right, top, bottom } = element.getBoundingClientRect();
      return left >= frame.left && right <= frame.right && top >= frame.top && bottom <= frame.bottom;
    };
    if (!leaves.some(isSeen)) leaves[0]?.scrollIntoView({ block: "center", inline: "center" });
  }

  /** Folds or unfolds the state that an event is on. @param {Event} event */
  #toggle({ target }) {
    const id = target instanceof Element ? target.closest(".foldable")?.getAttribute("data-state") : undefined;
    if (!id) return false;
    const { name } = this.#states[Number(id)];
    if (!this.#folded.delete(name)) this.#folded.add(name);
    this.#reveal(Number(id), "nearest");
    return true;
  }

  /** @param {string[]} names */
  async #fold(names) {
    this.#folded = new Set(names);
    if (this.#moment) await this.show(this.#moment);
  }

  /** @param {string} name */
  #find(name) {
    const ids = [...this.#states.keys()].slice(1);
    const id =
      ids.find((id) => this.#states[id].name === name) ??
      ids.find((id) => this.#states[id].name.toLowerCase().includes(name.toLowerCase()));
    if (!name || !id) return;
    for (const outer of this.#lineage(id).slice(1)) this.#folded.delete(this.#states[outer].name);
    this.#reveal(id, "center");
  }

  /** @param {number} id @param {ScrollLogicalPosition} place */
  async #reveal(id, place) {
    await this.#draw();
    this.#mark();
    const [element] = this.#parts.state.get(id) ?? [];
    if (!element) return;
    element.tabIndex = Math.max(element.tabIndex, -1);
    element.focus({ preventScroll: true });
    element.querySelector(".title")?.scrollIntoView({ block: "center", inline: place });
  }

  get #svg() {
    return this.#frame.querySelector("svg");
  }

  /** The scale at which all of it shows. */
  #fitting() {
    const { width = 1, height = 1 } = this.#svg?.viewBox.baseVal ?? {};
    return Math.min((this.#frame.offsetWidth - 26) / width, (this.#frame.offsetHeight - 26) / height);
  }

  #place() {
    const svg = this.#svg;
    if (!svg || this.#frame.offsetWidth === 0) return;
    if (this.#isAutomatic) this.#scale = Math.max(LEGIBLE, Math.min(1.15, this.#fitting()));
    svg.setAttribute("width", String(svg.viewBox.baseVal.width * this.#scale));
    svg.setAttribute("height", String(svg.viewBox.baseVal.height * this.#scale));
  }

  fit() {
    this.zoom(this.#fitting() / this.#scale);
  }

  /** The point under the pointer, or else the middle, stays where it is. @param {number} factor @param {{clientX: number, clientY: number}} [pointer] */
  zoom(factor, pointer) {
    const [before, frame] = [this.#svg?.getBoundingClientRect(), this.#frame.getBoundingClientRect()];
    if (!before || frame.width === 0) return;
    const { clientX: x, clientY: y } = pointer ?? {
      clientX: frame.left + frame.width / 2,
      clientY: frame.top + frame.height / 2,
    };
    const scale = Math.max(Math.min(0.2, this.#fitting()), Math.min(3, this.#scale * factor));
    const growth = scale / this.#scale;
    [this.#scale, this.#isAutomatic] = [scale, false];
    this.#place();
    const after = this.#svg?.getBoundingClientRect() ?? before;
    this.pan(after.left + (x - before.left) * growth - x, after.top + (y - before.top) * growth - y);
  }

  /** @param {number} right @param {number} down */
  pan(right, down) {
    this.#frame.scrollBy(right, down);
  }
}
