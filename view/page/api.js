// Talks to the server.
/** @import { Replies } from "./types.d.ts" */
import { dialogById, inputById } from "./dom.js";

/** The server has answered, and said no. */
export class Refusal extends Error {}
class Silence extends Error {}

/** @type {Promise<void> | undefined} */
let asking;

function askForToken() {
  asking ??= new Promise((resolve) => {
    const dialog = dialogById("token-dialog");
    dialog.onclose = () => {
      sessionStorage.token = inputById("token").value.replace(/[^ -~]/g, "");
      asking = undefined;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

/**
 * @template {keyof Replies} Name
 * @param {Name} name @param {object} [body]
 * @returns {Promise<Replies[Name]>}
 */
export async function request(name, body = {}) {
  const headers = new Headers(sessionStorage.token ? { authorization: `Bearer ${sessionStorage.token}` } : {});
  const response = await fetch(`/api/${name}`, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => {
    throw new Silence("afsmc view does not answer. Is it still running?");
  });
  if (response.status === 401) return askForToken().then(() => request(name, body));
  if (response.ok) return response.json();
  const failure = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(failure.error);
}

/** @param {unknown} failure */
export function reasonOf(failure) {
  if (failure instanceof Refusal || failure instanceof Silence) return failure.message;
  reportError(failure);
  return `A bug in the page: ${failure}`;
}
