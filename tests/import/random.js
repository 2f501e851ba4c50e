// `node random.js xstate|scxml COUNT` prints a line for each of so many seeded random machines:
// its file, and for each of some random inputs what XState, or the algorithm of the SCXML recommendation, does.
import { scxml } from "./scxml.js";
import { xstate } from "./xstate.js";

const EVENTS = ["a", "b", "c", "c.x", "c.x.y", "cx"];

function generator(seed) {
  let state = seed;
  const below = (limit) => {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) % limit;
  };
  return {
    below,
    percent: (chance) => below(100) < chance,
    pick: (items) => items[below(items.length)],
    some: (most, make) => Array.from({ length: below(most + 1) }, make),
  };
}

/** A tree of states, in which each has `name`, `type`, `parent` and `children`. */
function tree(random, rootType) {
  const all = [];
  const grow = (parent, type, depth) => {
    const state = { name: `s${all.length}`, type, parent, children: [] };
    all.push(state);
    parent?.children.push(state);
    if (type === "parallel" || (type === "state" && (!parent || random.percent(depth < 4 ? 70 - 12 * depth : 0)))) {
      for (let count = 2 + random.below(2); count > 0; count--) {
        const mayEnd = type !== "parallel" && count === 1 && random.percent(parent ? 45 : 10);
        grow(state, mayEnd ? "final" : random.percent(depth < 3 ? 20 : 0) ? "parallel" : "state", depth + 1);
      }
      if (parent && random.percent(25)) grow(state, random.pick(["shallow", "deep"]), depth + 1);
    }
    return state;
  };
  grow(undefined, rootType, 0);
  return all;
}

/** Timers that fire in order, each at its own time. */
function clock() {
  let [now, count, timers] = [0, 0, []];
  return {
    setTimeout(action, delay) {
      timers.push({ id: ++count, action, delay, due: now + delay });
      return count;
    },
    clearTimeout(id) {
      timers = timers.filter((timer) => timer.id !== id);
    },
    pass(time) {
      const end = now + time;
      for (;;) {
        const [next, ...later] = timers.filter((timer) => timer.due <= end).sort((one, other) => one.due - other.due);
        if (!next) break;
        // Only the timers of states, whose delays are round, keep their order among those of another length.
        const isRound = (timer) => timer.delay > 0 && timer.delay % 500 === 0;
        const ties = later.filter((other) => other.due === next.due && other.delay !== next.delay);
        this.hasTied ||= ties.some((other) => !isRound(other) || !isRound(next));
        this.clearTimeout(next.id);
        now = next.due;
        next.action();
      }
      now = end;
    },
  };
}

const dialect = { xstate, scxml }[process.argv[2]];
for (let seed = 0; seed < Number(process.argv[3]); seed++) {
  const [random, time, ops] = [generator(seed * 7919), clock(), []];
  const states = tree(random, dialect === xstate && random.percent(25) ? "parallel" : "state");
  const machine = dialect({ random, states, events: EVENTS, time, ops });
  const steps = [];
  for (let step = 0; step < 60; step++) {
    const input = random.percent(20) ? { wait: 500 + random.below(1500) } : { event: random.pick(EVENTS) };
    if (step === 0) machine.start();
    else if (input.event) machine.send(input.event);
    time.pass(step > 0 && input.wait ? input.wait : 0);
    if (machine.isEndless() || time.hasTied) break;
    steps.push({ ...(step > 0 && input), states: machine.leaves(), ops: ops.splice(0), done: machine.isDone() });
    if (machine.isDone()) break;
  }
  console.log(JSON.stringify({ seed, file: machine.file, steps }));
}
