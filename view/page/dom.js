// Makes and finds elements. Every text goes in as a text node, so none is ever read as markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, unknown>} properties or only its classes
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = "", ...children) {
  const element = Object.assign(
    document.createElement(tag),
    typeof properties === "string" ? { className: properties } : properties,
  );
  fill(element, children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, children) {
  const fragment = document.createDocumentFragment();
  for (const child of children) if (child) fragment.append(child);
  element.replaceChildren(fragment);
}

/** @param {string} label @param {() => unknown} onclick */
export function button(label, onclick, className = "") {
  return make("button", { type: "button", className, onclick }, label);
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));
/** @param {string} id */
export const dialogById = (id) => /** @type {HTMLDialogElement} */ (byId(id));

/** Unlike `disabled`, this lets a button keep the focus. @param {string} id @param {boolean} isEnabled */
export function enable(id, isEnabled) {
  byId(id).ariaDisabled = String(!isEnabled);
}

/** @param {HTMLElement} form @param {() => unknown} action */
export function onSubmit(form, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

/** @type {Map<string, HTMLElement>} */
const banners = new Map();

/**
 * Shows a line above the picture, in place of the last of its kind. Without a text, it takes that away.
 * @param {string} kind @param {string | null | false} [text] @param {string} [className] @param {Child[]} buttons
 */
export function banner(kind, text, className = "warning", ...buttons) {
  banners.get(kind)?.remove();
  if (!text) return;
  const line = make("div", className, make("span", "", text), ...buttons);
  banners.set(kind, line);
  byId("banners").append(line);
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
