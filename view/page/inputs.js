// The side panel: what can be sent, answered and waited for, and the values.
/** @import { Machine, Moment, Request } from "./types.d.ts" */
import { reasonOf, request } from "./api.js";
import { button, byId, counted, enable, fill, inputById, make, onSubmit } from "./dom.js";
import { box, object } from "./fields.js";

/** How many events of each list get a form. The filter finds the others. */
const MOST_FORMS = 40;

/** A form, the line that it would send, and where it says what would come of that. @typedef {{form: HTMLFormElement, line: () => string, effect: HTMLElement}} Card */

export class Inputs {
  /** @type {Machine["events"]} */
  #events = [];
  /** By what they show, so that what was typed outlasts a step and a reload. @type {Map<string, Card>} */
  #cards = new Map();
  /** @type {Moment | undefined} */
  #moment;
  #trials = 0;
  #send;

  /** @param {(line: string) => unknown} send */
  constructor(send) {
    this.#send = send;
    onSubmit(byId("wait"), () => send(JSON.stringify({ wait: inputById("wait-for").value.trim() })));
    byId("next-timer").onclick = () => this.toNextTimer();
    byId("event-filter").oninput = byId("other-events").ontoggle = () => this.#showForms();
  }

  /** @param {Machine} machine */
  setMachine(machine) {
    this.#events = machine.events;
    byId("event-filter").hidden = machine.events.length < 8;
  }

  toNextTimer() {
    const timer = this.#moment?.timers[0];
    if (timer) this.#send(JSON.stringify({ wait: timer.left }));
  }

  focus() {
    /** @type {HTMLElement | null} */ (
      document.querySelector("#requests :is(select, textarea, input, button), #events .send")
    )?.focus();
  }

  /** @param {Moment} moment @param {boolean} isLive whether inputs can be given */
  show(moment, isLive) {
    const isOpen = isLive && !moment.ended;
    this.#moment = isOpen ? moment : undefined;
    byId("ended").hidden = !moment.ended;
    byId("ended").textContent = `${moment.ended} Go back a step to try another way.`;
    byId("events-section").hidden = byId("wait").hidden = !isOpen;
    byId("requests-section").hidden = moment.requests.length === 0;
    byId("time").textContent = moment.time;
    enable("next-timer", moment.timers.length > 0);
    fill(
      byId("timers"),
      moment.timers.map((timer) =>
        make("p", "code", make("b", "", `in ${timer.left}`), make("span", "", `${timer.state}: ${timer.text}`)),
      ),
    );
    byId("values-section").hidden = moment.values.length === 0;
    fill(
      byId("values"),
      moment.values.flatMap(({ name, value, before }) => [
        make("dt", "", name),
        make(
          "dd",
          before === null ? "" : "changed",
          value,
          before !== null && before.length < 40 && make("del", "", before),
        ),
      ]),
    );
    this.#showForms();
  }

  #showForms() {
    const moment = this.#moment;
    if (!moment) return;
    const focused = document.activeElement;
    const filter = inputById("event-filter").value.toLowerCase();
    const [offers, events] = [
      new Set(moment.offers),
      this.#events.filter((event) => event.name.toLowerCase().includes(filter)),
    ];
    const [now, others] = [true, false].map((isOffered) =>
      events.filter((event) => offers.has(event.name) === isOffered),
    );
    const isListed = /** @type {HTMLDetailsElement} */ (byId("other-events")).open;
    /** @param {Machine["events"]} list */
    const cardsOf = (list) => list.slice(0, MOST_FORMS).map((event) => this.#card(event, () => this.#eventCard(event)));
    const lists = {
      requests: moment.requests.map((open) => this.#card(open, () => this.#requestCard(open))),
      events: cardsOf(now),
      others: isListed ? cardsOf(others) : [],
    };
    for (const [id, cards] of Object.entries(lists)) {
      const shown = byId(id).children;
      if (shown.length !== cards.length || cards.some((card, at) => shown[at] !== card.form)) {
        fill(
          byId(id),
          cards.map((card) => card.form),
        );
      }
    }
    byId("events-note").textContent = [
      now.length === 0 && (filter ? "None that fits the filter is taken now." : "No active state takes an event."),
      now.length > MOST_FORMS && `And ${now.length - MOST_FORMS} more, which the filter finds.`,
      moment.deferred.length > 0 && `Deferred: ${moment.deferred.join(", ")}.`,
    ]
      .filter(Boolean)
      .join(" ");
    byId("other-events").hidden = others.length === 0;
    byId("other-events-title").textContent = `${counted(others.length, "event")} that no active state takes`;
    if (focused instanceof HTMLElement && focused !== document.activeElement) {
      if (focused.isConnected) focused.focus();
      else this.focus();
    }
    this.#try(Object.values(lists).flat());
  }

  /** Asks the server what each of these would do. @param {Card[]} cards */
  async #try(cards) {
    const [trial, at] = [++this.#trials, this.#moment?.at];
    const effects = await request("try", { at, lines: cards.map((card) => card.line()) }).catch(() => []);
    if (trial !== this.#trials) return;
    for (const [position, { outcome, text }] of effects.entries()) {
      Object.assign(cards[position].effect, {
        className: `effect ${outcome}`,
        textContent: outcome === "fault" ? `fault: ${text}` : text,
      });
    }
  }

  /** @param {object} shown @param {() => Card} create */
  #card(shown, create) {
    const key = JSON.stringify(shown);
    const card = this.#cards.get(key) ?? create();
    this.#cards.set(key, card);
    onSubmit(card.form, () => this.#send(card.line()));
    card.form.oninput = () => this.#showForms();
    return card;
  }

  /** @param {Machine["events"][number]} event @returns {Card} */
  #eventCard({ name, fields }) {
    const [boxes, effect] = [fields.map(box), make("span", "effect")];
    const form = make(
      "form",
      { className: "card", ariaLabel: name },
      make("div", "row", make("button", "send", name), effect),
      boxes.length > 0 && make("div", "fields", ...boxes.map((own) => own.label)),
    );
    /** @returns {[string, string][]} */
    const entries = () => boxes.map((own, at) => [fields[at].name, own.json()]);
    return { form, effect, line: () => object([["event", JSON.stringify(name)], ...entries()]) };
  }

  /** @param {Request} open @returns {Card} */
  #requestCard({ kind, id, name, state, sent, remark, fields }) {
    const [boxes, effect] = [fields.map(box), make("span", "effect")];
    /** @param {[string, string][]} entries */
    const line = (entries) => object([[kind, JSON.stringify(name)], ["state", JSON.stringify(state)], ...entries]);
    const model = button("Ask the model", async () => {
      if (model.ariaDisabled === "true") return;
      Object.assign(model, { ariaDisabled: "true", textContent: "Asking…" });
      try {
        const answer = await request("ask", { at: this.#moment?.at, id });
        // The first answer may have waited for a download, while the run went on.
        if (this.#moment?.requests.some((open) => open.id === id && open.sent === sent)) this.#send(answer);
      } catch (failure) {
        Object.assign(effect, { className: "effect error", textContent: reasonOf(failure) });
      }
      Object.assign(model, { ariaDisabled: "false", textContent: "Ask the model" });
    });
    const form = make(
      "form",
      { className: `card request ${kind}`, ariaLabel: name },
      make("p", "code sent", sent),
      make("p", "", remark),
      boxes.length > 0 && make("div", "fields", ...boxes.map((own) => own.label)),
      make(
        "div",
        "row",
        make("button", "primary", kind === "answer" ? "Answer" : "Reply"),
        kind === "answer" && model,
        button("Fail", () => this.#send(line([["error", '"it failed"']]))),
      ),
      effect,
    );
    return { form, effect, line: () => line(boxes.map((own) => [own.control.name, own.json()])) };
  }
}
