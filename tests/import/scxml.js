// A random machine as SCXML, run by the recommendation's algorithm.
import { interpreter, isHistory, isInside } from "./interpreter.js";

export function scxml({ random, states, events, time, ops }) {
  const plain = states.slice(1).filter((state) => !isHistory(state));
  const attributes = (all) =>
    Object.entries(all)
      .map(([key, value]) => (value ? ` ${key}="${value}"` : ""))
      .join("");
  const [chart, sent] = [interpreter(states), []];
  let [count, n] = [0, 0];

  // Each piece has its `xml`, and what to `run` for it. `n` counts whatever could go on for ever, and stops it.
  const counted = (xml, run) => ({
    xml: `<if cond="n &lt; 40"><assign location="n" expr="n + 1"/>${xml}</if>`,
    run() {
      if (n >= 40) return;
      n++;
      run();
    },
  });
  const action = () => {
    const [event, id, label] = [random.pick(events), random.pick(["", "t1", "t2"]), `op${++count}`];
    if (random.percent(10)) return counted(`<raise event="${event}"/>`, () => chart.raise(event));
    if (random.percent(8)) {
      const delay = id || random.percent(60) ? 700 + 37 * count : 0;
      const send = () => sent.push({ id, timer: time.setTimeout(() => chart.send(event), delay) });
      return counted(`<send${attributes({ event, id, delay: delay && `${delay}ms` })}/>`, send);
    }
    if (id && random.percent(5)) {
      return {
        xml: `<cancel sendid="${id}"/>`,
        run: () => sent.map((own) => own.id === id && time.clearTimeout(own.timer)),
      };
    }
    return { xml: `<log label="${label}"/>`, run: () => ops.push(label) };
  };
  const block = (first = []) => {
    const all = [...first, ...(random.percent(60) ? random.some(2, action) : [])];
    return {
      xml: all.map((own) => own.xml).join(""),
      run() {
        for (const own of all) own.run();
      },
    };
  };
  const guard = () => {
    const state = random.pick(plain);
    return random.pick([
      { xml: `In('${state.name}')`, run: () => chart.isIn(state) },
      { xml: `!In('${state.name}') &amp;&amp; n % 3`, run: () => !chart.isIn(state) && n % 3 !== 0 },
    ]);
  };
  const transition = (source) => {
    const near = random.pick([source.parent, source.parent, source]).children;
    const chosen = random.percent(70) && near.length > 0 ? random.pick(near) : random.pick(states.slice(1));
    // The importer says that it departs from the recommendation for these, so few machines have one.
    const isAmongRegions = [source, chosen].some((end) => end.parent.type === "parallel");
    const target = random.percent(isAmongRegions ? 25 : 80) ? chosen.name : undefined;
    const done = () =>
      random.pick([`done.state.${source.name}`, `done.state.${random.pick(plain).name}`, "done", "*", "c.*"]);
    const descriptors = random.percent(6)
      ? []
      : [random.percent(25) ? done() : random.pick(events), ...random.some(1, () => random.pick(events))];
    const own = random.percent(30) ? guard() : undefined;
    const isEventless = descriptors.length === 0;
    const mayLoop = isEventless || /^(done|\*)/.test(descriptors[0]);
    const cond = mayLoop
      ? { xml: `n &lt; 40 &amp;&amp; ${own?.xml ?? true}`, run: () => n < 40 && (own?.run() ?? true) }
      : own;
    const [type, content] = [
      random.percent(25) ? "internal" : undefined,
      block([counted("", () => {})].filter(() => mayLoop)),
    ];
    source.transitions.push({
      source,
      events: descriptors,
      targets: target ? [chosen] : [],
      type,
      cond: cond?.run ?? (() => true),
      run: content.run,
    });
    return `<transition${attributes({ event: descriptors.join(" "), cond: cond?.xml, target, type })}>${content.xml}</transition>`;
  };
  const element = (state) => {
    const id = state.name;
    if (isHistory(state)) {
      state.initial = [random.pick(state.parent.children.filter((child) => !isHistory(child)))];
      return `<history id="${id}" type="${state.type}"><transition target="${state.initial[0].name}"/></history>`;
    }
    const [entry, exit] = [block(), block()];
    const starts = state.type === "state" && state.children.length > 0 && random.percent(50);
    const initial = starts ? random.pick(states.filter((other) => isInside(other, state))) : undefined;
    Object.assign(state, {
      entry: entry.run,
      exit: exit.run,
      initial: [initial ?? state.children[0]],
      transitions: [],
    });
    const inside = [
      ...(state.type === "final" ? [] : random.some(3, () => transition(state))),
      ...state.children.map(element),
    ];
    const actions = `<onentry>${entry.xml}</onentry><onexit>${exit.xml}</onexit>`;
    return `<${state.type}${attributes({ id, initial: initial?.name })}>${actions}\n${inside.join("\n")}</${state.type}>`;
  };
  const top = states[0].children.map(element);
  // So that every event is named, and none goes through a wildcard's stand-in.
  const naming = `<state id="never"><transition event="${events.join(" ")}"/></state>`;
  const data = '<datamodel><data id="n" expr="0"/></datamodel>';
  return {
    ...chart,
    file: `<scxml xmlns="http://www.w3.org/2005/07/scxml">${data}\n${top.join("\n")}${naming}</scxml>`,
  };
}
