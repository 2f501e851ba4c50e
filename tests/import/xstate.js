// A random machine as XState's JSON, run by XState.
import { cancel, createActor, createMachine, not, raise, stateIn } from "xstate";

export function xstate({ random, states, events, time, ops }) {
  const isHistory = (state) => ["shallow", "deep"].includes(state.type);
  const plain = states.slice(1).filter((state) => !isHistory(state));
  let count = 0;
  const action = () => {
    if (random.percent(8)) return { type: "xstate.raise", event: { type: random.pick(events) } };
    if (random.percent(3)) return { type: "xstate.raise", event: { type: random.pick(events) }, delay: 700 + ++count };
    return `op${++count}`;
  };
  const actions = () => (random.percent(60) ? random.some(2, action) : []);
  const guard = () => {
    const isIn = { type: "xstate.stateIn", stateValue: `#${random.pick(plain).name}` };
    return random.percent(50) ? isIn : { type: "xstate.not", guard: isIn };
  };
  const transition = (source) => {
    const near = random.pick([source.parent ?? source, source.parent ?? source, source]).children;
    const target = random.percent(70) && near.length > 0 ? random.pick(near) : random.pick(states.slice(1));
    const written =
      target.parent === source ? `.${target.name}` : target.parent === source.parent ? target.name : `#${target.name}`;
    return {
      ...(random.percent(80) && { target: written }),
      ...(source.parent && random.percent(25) && { reenter: true }),
      ...(random.percent(30) && { guard: guard() }),
      actions: actions(),
    };
  };
  const config = (state) => {
    if (isHistory(state)) {
      const siblings = state.parent.children.filter((child) => !isHistory(child));
      return {
        id: state.name,
        type: "history",
        history: state.type,
        ...(random.percent(50) && { target: random.pick(siblings).name }),
      };
    }
    const own = { id: state.name, entry: actions(), exit: actions() };
    if (state.type !== "state") own.type = state.type;
    if (state.type === "final") return own;
    const transitions = () => [transition(state), ...random.some(1, () => transition(state))];
    const descriptor = () => (random.percent(10) ? random.pick(["*", "c.*", "c.x.*"]) : random.pick(events));
    own.on = Object.fromEntries(random.some(3, () => [descriptor(), transitions()]));
    if (random.percent(20)) own.after = { [random.pick([500, 1000, 1500])]: transitions() };
    if (random.percent(4)) own.always = { ...transition(state), guard: guard() };
    if (state.children.length === 0) return own;
    if (state.parent && random.percent(60)) own.onDone = transitions();
    if (state.type === "state") {
      own.initial = random.pick(
        state.children.filter((child) => !isHistory(child) && (state.parent || child.type !== "final")),
      ).name;
      if (random.percent(3)) own.initial = { target: own.initial, actions: actions() };
    }
    return { ...own, states: Object.fromEntries(state.children.map((child) => [child.name, config(child)])) };
  };
  const json = config(states[0]);
  // So that every event is named, and none goes through a wildcard's stand-in.
  for (const event of events) json.on[event] ??= [];
  const file = JSON.stringify(json, undefined, 1);

  const revived = JSON.parse(file, (_, value) => {
    if (value?.type === "xstate.raise") return raise(value.event, { delay: value.delay });
    if (value?.type === "xstate.cancel") return cancel(value.sendId);
    if (value?.type === "xstate.stateIn") return stateIn(value.stateValue);
    if (value?.type === "xstate.not") return not(value.guard);
    return /^op\d+$/.test(value) && typeof value === "string" ? () => ops.push(value) : value;
  });
  let timers = 0;
  const clock = { ...time, setTimeout: (...all) => (++timers < 2000 ? time.setTimeout(...all) : 0) };
  const actor = createActor(createMachine({ ...revived, options: { maxIterations: 300 } }), { clock });
  actor.subscribe({ error() {} });
  const leaves = (value) =>
    typeof value === "string"
      ? [value]
      : Object.entries(value).flatMap(([key, inner]) => (Object.keys(inner).length > 0 ? leaves(inner) : [key]));
  return {
    file,
    start: () => actor.start(),
    send: (type) => actor.send({ type }),
    leaves: () => leaves(actor.getSnapshot().value),
    isDone: () => actor.getSnapshot().status === "done",
    isEndless: () => actor.getSnapshot().status === "error" || timers >= 2000,
  };
}
