// The boxes in which a value is typed.
/** @import { Field } from "./types.d.ts" */
import { make } from "./dom.js";

/** @param {Field} field @returns {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} */
function controlOf({ kind, first, options, type }) {
  if (kind === "enum")
    return make("select", "", ...(options ?? []).map((name) => new Option(name, name, false, name === first)));
  if (kind === "bool") return make("input", { type: "checkbox", checked: first === "true" });
  if (kind === "number") return make("input", { value: first, placeholder: type, autocomplete: "off" });
  const area = make("textarea", { value: first, placeholder: type, rows: 1, spellcheck: false });
  area.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    area.form?.requestSubmit();
  };
  return area;
}

/** A labelled box, and a way to read it as JSON. Numbers stay as typed, since JavaScript would round large ones. @param {Field} field */
export function box(field) {
  const control = Object.assign(controlOf(field), {
    name: field.name,
    title: field.type,
    className: "code",
    ariaLabel: field.name,
  });
  const json = () => {
    if (control instanceof HTMLInputElement && field.kind === "bool") return String(control.checked);
    return ["number", "json"].includes(field.kind) && isJson(control.value)
      ? control.value
      : JSON.stringify(control.value);
  };
  return { label: make("label", "", make("span", "code faint", field.name), control), control, json };
}

/** @param {string} text */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** An object's JSON, from its keys and the JSON of their values. @param {[string, string][]} entries */
export const object = (entries) => `{${entries.map(([key, json]) => `${JSON.stringify(key)}:${json}`).join(",")}}`;
