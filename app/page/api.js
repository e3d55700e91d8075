// Calls to the service. The API key lives only in this variable.

let key = "";
let asking = null;

export class ServiceError extends Error {
  /** `faults` point at fields of the request, each as `{pointer, detail}`. */
  constructor(message, faults = []) {
    super(message);
    this.faults = faults;
  }
}

/** Send this token in place of an API key. Only a page with the key's dialog can ask for another. */
export function useToken(token) {
  key = token;
}

/** The response to a GET, or to a POST of `body` as JSON. A refused key is asked for again. */
export async function call(path, body) {
  for (;;) {
    const sent = key;
    const response = await fetch(path, {
      method: body === undefined ? "GET" : "POST",
      headers: { "Content-Type": "application/json", ...(sent && { Authorization: `Bearer ${sent}` }) },
      body: JSON.stringify(body),
    }).catch(() => {
      throw new ServiceError("The service cannot be reached.");
    });
    if (response.ok) return response;
    if (response.status !== 401 || !document.getElementById("key")) throw await problem(response);
    if (key === sent) await (asking ??= askForKey().finally(() => (asking = null)));
  }
}

export async function json(path, body, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return (await call(query.size ? `${path}?${query}` : path, body)).json();
}

async function problem(response) {
  const { detail, errors = [] } = await response.json().catch(() => ({}));
  return new ServiceError(detail ?? `The service answered with status ${response.status}.`, errors);
}

function askForKey() {
  const dialog = document.getElementById("key");
  const input = dialog.querySelector("input");
  dialog.querySelector(".error").hidden = !key;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve, reject) => {
    dialog.onclose = () => {
      const typed = input.value.trim();
      input.value = "";
      if (!dialog.returnValue) return reject(new ServiceError("This service needs an API key."));
      key = typed;
      resolve();
    };
  });
}
