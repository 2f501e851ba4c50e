// What the server sends. `view/src` makes each.

export interface Field {
  name: string;
  type: string;
  kind: "bool" | "enum" | "number" | "text" | "json";
  options: string[] | null;
  first: string;
}

export interface Machine {
  name: string;
  /** By id. The first is the machine itself. */
  states: { name: string; parent: number | null }[];
  events: { name: string; fields: Field[] }[];
}

export interface Story {
  lines: string[];
  loop: string[] | null;
}

export interface Finding {
  code: string;
  severity: "error" | "warning";
  text: string;
  file: string;
  line: number;
  column: number;
  length: number;
  property: string | null;
  run: Story | null;
}

export interface Property {
  name: string;
  kind: string;
  claim: string;
  verdict: "proved" | "refuted" | "unproved" | null;
  run: Story | null;
}

export interface Source {
  file: string;
  hasStore: boolean;
  /** The last that had no errors. */
  machine: Machine | null;
  isBroken: boolean;
  failure: string | null;
  files: { name: string; text: string }[];
  findings: Finding[];
  /** What can go wrong in a step of a built table. */
  faults: string[];
  isChecked: boolean;
  properties: Property[];
  tests: { name: string; passed: boolean }[];
}

export interface Step {
  step: number;
  time: string;
  input: string;
  outcome: string;
  reason: string | null;
  arrows: string[];
  ops: string[];
}

/** An open question or call. */
export interface Request {
  kind: "answer" | "reply";
  id: number;
  name: string;
  state: string;
  sent: string;
  remark: string;
  fields: Field[];
}

export interface Moment {
  at: number;
  last: number;
  steps: Step[];
  time: string;
  active: number[];
  taken: number[];
  values: { name: string; value: string; before: string | null }[];
  timers: { state: string; text: string; left: string }[];
  requests: Request[];
  deferred: string[];
  offers: string[];
  ended: string | null;
  notice: string | null;
}

export interface Runs {
  runs: { key: string | null; states: string[]; steps: number; idle: string; halted: boolean }[];
  more: boolean;
  count: number;
}

export interface Replies {
  status: { revision: string; proving: number | null };
  document: Source;
  picture: string;
  moment: Moment;
  try: { outcome: string; text: string }[];
  send: Moment;
  ask: string;
  play: { loop: number | null; at: number };
  undo: Moment;
  test: string;
  runs: Runs;
  copy: Moment;
}
