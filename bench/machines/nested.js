// nested.afsm in XState. `events` prints the nanoseconds of one event, and `run FILE` does what `afsmc run` does.
import { readFileSync, writeSync } from "node:fs";
import { assign, createActor, createMachine } from "xstate";

const guard = ({ event }) => event.size >= 0;
const addSize = assign({ total: ({ context, event }) => context.total + event.size });
const addOne = assign({ total: ({ context }) => context.total + 1 });
const inner = {
  initial: "left",
  states: {
    left: { on: { tick: { guard, target: "right", actions: addSize } } },
    right: { on: { tick: { guard, target: "left", actions: addOne } } },
  },
};
const machine = createMachine({
  context: { total: 0 },
  initial: "outer",
  states: { outer: { initial: "inner", states: { inner } } },
});
const actor = createActor(machine).start();

function timeEvents(count) {
  const started = process.hrtime.bigint();
  for (let size = 0; size < count; size++) {
    actor.send({ type: "tick", size: size % 7 });
  }
  return Number(process.hrtime.bigint() - started) / count;
}

function run(path) {
  let [step, from, pending] = [0, "left", ""];
  for (const line of readFileSync(path, "utf8").trimEnd().split("\n")) {
    const input = JSON.parse(line);
    actor.send({ type: input.event, size: input.size });
    const { value, context } = actor.getSnapshot();
    const to = value.outer.inner;
    step += 1;
    const transitions = [{ from, on: input.event, to }];
    const record = { step, line: step, time: 0, outcome: "handled", states: [to], values: context, input, transitions };
    pending += `${JSON.stringify({ ...record, refused: [], ops: [] })}\n`;
    from = to;
    if (pending.length > 65536) {
      writeSync(1, pending);
      pending = "";
    }
  }
  writeSync(1, pending);
}

if (process.argv[2] === "events") {
  timeEvents(100_000);
  console.log(timeEvents(200_000));
} else {
  run(process.argv[3]);
}
