// A plain interpreter by the steps of the SCXML recommendation's appendix D. States are those of `random.js`, in
// document order, each with `initial`, `entry`, `exit` and `transitions`.
export const isHistory = (state) => ["shallow", "deep"].includes(state.type);
export const isInside = (state, outer) => ancestors(state).includes(outer);
const ancestors = (state) => (state.parent ? [state.parent, ...ancestors(state.parent)] : []);
const substates = (state) => state.children.filter((child) => !isHistory(child));

export function interpreter(states) {
  const [root, active, remembered, queue] = [states[0], new Set(), new Map(), []];
  let isRunning = true;
  const inOrder = (set) => states.filter((state) => set.has(state));
  const leaves = () => inOrder(active).filter((state) => state.children.length === 0);
  const effective = (targets) =>
    targets.flatMap((state) => (isHistory(state) ? (remembered.get(state) ?? state.initial) : [state]));
  const isDone = (state) =>
    state.type === "parallel"
      ? substates(state).every(isDone)
      : substates(state).some((child) => child.type === "final" && active.has(child));

  function domain({ source, targets, type }) {
    const holds = (outer) => outer.type === "state" && effective(targets).every((target) => isInside(target, outer));
    return (type === "internal" ? [source, ...ancestors(source)] : ancestors(source)).find(holds) ?? root;
  }
  const exits = (transition) =>
    transition.targets.length > 0 ? [...active].filter((state) => isInside(state, domain(transition))) : [];

  function select(event) {
    const takes = ({ events }) =>
      event === undefined
        ? events.length === 0
        : events.some((own) => own === "*" || `${event}.`.startsWith(`${own.replace(".*", "")}.`));
    const first = (leaf) =>
      [leaf, ...ancestors(leaf)].flatMap((state) => state.transitions ?? []).find((own) => takes(own) && own.cond());
    let kept = [];
    for (const transition of new Set(leaves().map(first).filter(Boolean))) {
      const rivals = kept.filter((other) => exits(other).some((state) => exits(transition).includes(state)));
      if (rivals.every((rival) => isInside(transition.source, rival.source))) {
        kept = [...kept.filter((other) => !rivals.includes(other)), transition];
      }
    }
    return kept;
  }

  function entrySet(transitions) {
    const entering = new Set();
    const fillRegions = (state) => {
      if (state.type !== "parallel") return;
      for (const region of substates(state))
        if (![...entering].some((other) => isInside(other, region))) descend(region);
    };
    const ascend = (state, limit) => {
      for (const outer of ancestors(state).filter((outer) => isInside(outer, limit))) {
        entering.add(outer);
        fillRegions(outer);
      }
    };
    const reach = (targets, limit) => {
      targets.forEach(descend);
      for (const target of effective(targets)) ascend(target, limit);
    };
    function descend(state) {
      if (isHistory(state)) return reach(effective([state]), state.parent);
      entering.add(state);
      if (state.type === "state" && state.children.length > 0) reach(state.initial, state);
      fillRegions(state);
    }
    for (const transition of transitions) reach(transition.targets, domain(transition));
    return inOrder(entering);
  }

  function take(transitions) {
    const leaving = inOrder(new Set(transitions.flatMap(exits))).reverse();
    for (const history of leaving.flatMap((state) => state.children.filter(isHistory))) {
      const candidates =
        history.type === "deep" ? leaves().filter((leaf) => isInside(leaf, history.parent)) : history.parent.children;
      remembered.set(
        history,
        candidates.filter((state) => active.has(state)),
      );
    }
    for (const state of leaving) {
      state.exit();
      active.delete(state);
    }
    for (const transition of transitions) transition.run();
    for (const state of entrySet(transitions)) {
      active.add(state);
      state.entry();
      if (state.type !== "final") continue;
      isRunning = state.parent !== root;
      queue.push(`done.state.${state.parent.name}`);
      const outer = state.parent.parent;
      if (outer?.type === "parallel" && isDone(outer)) queue.push(`done.state.${outer.name}`);
    }
  }

  function settle(transitions) {
    for (take(transitions); isRunning; ) {
      const eventless = select(undefined);
      if (eventless.length === 0 && queue.length === 0) return;
      take(eventless.length > 0 ? eventless : select(queue.shift()));
    }
    for (const state of inOrder(active).reverse()) state.exit();
  }

  return {
    start: () => settle([{ source: root, targets: [root.children[0]], type: "internal", run() {} }]),
    send: (event) => isRunning && settle(select(event)),
    raise: (event) => queue.push(event),
    isIn: (state) => active.has(state),
    leaves: () => leaves().map((state) => state.name),
    isDone: () => !isRunning,
    isEndless: () => false,
  };
}
