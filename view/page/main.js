// Joins the panels: which run and step are shown, and what each control asks of the server.
/** @import { Finding, Moment, Source, Story } from "./types.d.ts" */
import { reasonOf, request } from "./api.js";
import { showChecks, showProgress } from "./checks.js";
import { banner, button, byId, counted, dialogById, inputById } from "./dom.js";
import { Inputs } from "./inputs.js";
import { Picture } from "./picture.js";
import { Runs } from "./runs.js";
import { scrollToFinding, showSource } from "./source.js";
import { offerTest, showTimeline } from "./timeline.js";

const TABS = ["picture", "source", "checks", "runs"];
const END = Number.MAX_SAFE_INTEGER;
const POLL_MS = 250;

/** @type {Source | undefined} */
let source;
/** The source that its panel shows. @type {Source | undefined} */
let listed;
let [revision, tab, at, last] = ["", "picture", END, END];
/** The stored run that is shown in the timeline's place. @type {{key: string | null} | null} */
let stored = null;
/** The step at which a counterexample's loop begins. @type {number | null} */
let loop = null;

const picture = new Picture();
const inputs = new Inputs(send);
const runs = new Runs(openStored);

let queue = Promise.resolve();

/** Does one thing after another, so that each click acts on what the one before has led to. @param {() => Promise<unknown>} action */
function enqueue(action) {
  queue = queue.then(action).then(
    () => {},
    (failure) => banner("notice", reasonOf(failure), "error"),
  );
}

/** @param {Moment} moment */
async function show(moment) {
  ({ at, last } = moment);
  banner("notice", moment.notice);
  for (const id of ["restart", "save"]) byId(id).hidden = stored !== null;
  inputs.show(moment, stored === null);
  showTimeline(moment, loop, (step) => go(() => step));
  await picture.show(moment);
}

/** @param {() => number} step */
function go(step) {
  enqueue(async () => show(await request("moment", { at: Math.max(0, step()), stored })));
}

/** The timeline is another from now on. @param {boolean} canUndo */
function leaveStory(canUndo) {
  [stored, loop] = [null, null];
  banner("story");
  byId("undo").hidden = !canUndo;
}

/** @param {string} line */
function send(line) {
  enqueue(async () => {
    const [isBranch, moment] = [at < last, await request("send", { at, lines: [line] })];
    leaveStory(isBranch || !byId("undo").hidden);
    await show(moment);
  });
}

/** @param {Story} story @param {string} [title] @param {string} [className] */
function play(story, title, className) {
  enqueue(async () => {
    const played = await request("play", story);
    leaveStory(true);
    loop = played.loop;
    const ending = loop === null ? "" : ` From step ${loop} on, it can repeat for ever.`;
    banner("story", title && `${title}. Walk through it with ← and →.${ending}`, className);
    openTab("picture");
    await show(await request("moment", { at: played.at }));
    if (title) byId("back").focus();
  });
}

/** @param {string | null} key */
function openStored(key) {
  /** @param {() => Promise<Moment>} get @param {boolean} canUndo */
  const leave = (get, canUndo) => () =>
    enqueue(async () => {
      const moment = await get();
      leaveStory(canUndo);
      await show(moment);
    });
  enqueue(async () => {
    const moment = await request("moment", { at: END, stored: { key } });
    leaveStory(false);
    stored = { key };
    banner(
      "story",
      `The stored run${key === null ? "" : ` ${key}`}, as it was recorded. Nothing here changes it.`,
      "",
      button(
        "Go on from this step, in a copy",
        leave(() => request("copy", { at, stored }), true),
      ),
      button(
        "Close",
        leave(() => request("moment", { at: END }), false),
      ),
    );
    openTab("picture");
    await show(moment);
    byId("back").focus();
  });
}

/** @param {string} name */
function openTab(name) {
  if (byId(`tab-${name}`).hidden) return;
  tab = name;
  for (const other of TABS) {
    byId(`panel-${other}`).hidden = other !== name;
    byId(`tab-${other}`).ariaCurrent = String(other === name);
  }
  if (name === "runs") runs.search();
  if (name === "source" && source && listed !== source) showSource(source);
  if (name === "source") listed = source;
}

/** @param {Finding} finding */
function locate(finding) {
  openTab("source");
  scrollToFinding(finding);
}

/** @param {boolean} isEdited or else only the verdicts are new */
async function load(isEdited) {
  const wasBroken = source?.isBroken;
  source = await request("document");
  const { machine, findings, isBroken, failure } = source;
  document.title = `${machine?.name ?? source.file} · afsmc`;
  byId("name").textContent = machine?.name ?? "afsmc";
  byId("file").textContent = source.file;
  byId("tab-runs").hidden = !source.hasStore;
  showChecks(source, play, locate);
  const errors = isBroken ? findings.filter((finding) => finding.severity === "error") : [];
  Object.assign(byId("source-badge"), {
    className: "error",
    textContent: errors.length > 0 ? `✗ ${errors.length}` : "",
  });
  const kept = machine ? " The picture and the run are those of the last version without any." : "";
  banner("source", isBroken && (failure ?? `The file has ${counted(errors.length, "error")}.${kept}`), "error");
  if (tab === "source" || isEdited) openTab(isEdited && wasBroken && !isBroken && tab === "source" ? "picture" : tab);
  if (isEdited && errors.length > 0) locate(errors[0]);
  document.body.classList.toggle("empty", !machine);
  if (!isEdited || !machine) return;
  for (const panel of [picture, inputs, runs]) panel.setMachine(machine);
  if (!stored) leaveStory(!byId("undo").hidden);
  await show(await request("moment", { at: at === last && !stored ? END : at, stored }));
}

async function poll() {
  try {
    const status = await request("status");
    banner("connection");
    const isEdited = status.revision !== revision;
    if (isEdited || (status.proving === null && source && !source.isChecked && !source.isBroken)) {
      revision = status.revision;
      enqueue(() => load(isEdited));
      await queue;
    } else if (status.proving !== null) showProgress(status.proving);
  } catch (failure) {
    banner("connection", reasonOf(failure), "error");
  }
  setTimeout(poll, POLL_MS);
}

/** @param {string} theme */
function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light" : "Dark";
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches ? "dark" : "light");
setTheme(localStorage.theme ?? (prefersDark.matches ? "dark" : "light"));

/** By a button's id. @type {Record<string, () => unknown>} */
const CLICKS = {
  first: () => go(() => 0),
  back: () => go(() => at - 1),
  forward: () => go(() => at + 1),
  last: () => go(() => END),
  restart: () => play({ lines: [], loop: null }),
  save: () => enqueue(() => offerTest(at)),
  keys: () => dialogById("keys-dialog").showModal(),
  undo: () =>
    enqueue(async () => {
      leaveStory(false);
      await show(await request("undo"));
    }),
  theme: () => {
    localStorage.theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    setTheme(localStorage.theme);
  },
  ...Object.fromEntries(TABS.map((name) => [`tab-${name}`, () => openTab(name)])),
};
for (const [id, action] of Object.entries(CLICKS)) byId(id).onclick = action;

/** The step to which the slider has been dragged, until that is asked for. @type {number | undefined} */
let dragged;
byId("slider").oninput = () => {
  const isQueued = dragged !== undefined;
  dragged = inputById("slider").valueAsNumber;
  if (isQueued) return;
  go(() => {
    const step = dragged ?? at;
    dragged = undefined;
    return step;
  });
};

/** @type {Record<string, () => unknown>} */
const KEYS = {
  Home: CLICKS.first,
  ArrowLeft: CLICKS.back,
  ArrowRight: CLICKS.forward,
  End: CLICKS.last,
  "?": CLICKS.keys,
  e: () => inputs.focus(),
  t: () => enqueue(async () => inputs.toNextTimer()),
  "/": () => {
    openTab("picture");
    inputById("find").select();
  },
  "+": () => picture.zoom(1.25),
  "=": () => picture.zoom(1.25),
  "-": () => picture.zoom(0.8),
  0: () => picture.fit(),
  ShiftArrowLeft: () => picture.pan(-80, 0),
  ShiftArrowRight: () => picture.pan(80, 0),
  ShiftArrowUp: () => picture.pan(0, -80),
  ShiftArrowDown: () => picture.pan(0, 80),
  ...Object.fromEntries(TABS.map((name, position) => [position + 1, () => openTab(name)])),
};
document.onkeydown = (event) => {
  const { target, key } = event;
  if (!(target instanceof Element) || event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog"))
    return;
  if (target.matches("input:not([type=checkbox]), textarea, select")) {
    if (key === "Escape") /** @type {HTMLElement} */ (target).blur();
    return;
  }
  const action = KEYS[event.shiftKey && key.startsWith("Arrow") ? `Shift${key}` : key];
  if (!action) return;
  event.preventDefault();
  action();
};

poll();
