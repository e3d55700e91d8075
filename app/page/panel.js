// The view that an EHR opens from the chart: one patient, and every risk model's result.

import { json, useToken } from "./api.js";
import { demoBanner, html } from "./dom.js";
import { errorBox } from "./errors.js";
import { details, headline, patientLine } from "./result.js";

const output = document.querySelector(".output");
const arrived = new URLSearchParams(location.search);

/** The session stays with this frame's history entry: a reload finds it, and another chart's frame does not. */
const remember = (session) => history.replaceState(session, "", location.pathname);

/**
 * Keep a launch's `pending` while the EHR signs the user in, or with "" forget it. Gives what was kept before.
 * A browser that blocks third-party cookies may deny a frame its storage, but allows it a partitioned cookie.
 */
function exchange(state, pending) {
  const name = `zcor-${encodeURIComponent(state)}`;
  try {
    const kept = sessionStorage.getItem(name);
    if (pending) sessionStorage.setItem(name, pending);
    else sessionStorage.removeItem(name);
    return kept;
  } catch {
    const cookie = `__Host-${name}=`;
    const kept = document.cookie.split("; ").find((each) => each.startsWith(cookie));
    document.cookie = `${cookie}${pending}; Max-Age=${pending ? 600 : 0}; Path=/; Secure; SameSite=None; Partitioned`;
    return kept?.slice(cookie.length);
  }
}

async function launch() {
  const { url, state, pending } = await json("authorize", { iss: arrived.get("iss"), launch: arrived.get("launch") });
  exchange(state, pending);
  location.replace(url);
}

async function signIn() {
  const [state, code] = [arrived.get("state"), arrived.get("code")];
  const pending = exchange(state, "");
  if (!pending) throw new Error("This sign-in was not started here. Open the screen again from the chart.");
  if (!code) throw new Error("The health record did not grant access. Ask its administrators to allow this screen.");
  remember((await json("session", { state, code, pending })).session);
}

async function panel() {
  useToken(history.state ?? "");
  const { label, results } = await json("panel");
  const button = (text, click) => html("button", { type: "button", click }, text);
  return [
    demoBanner(results.find(({ answer }) => answer.model.demo)?.answer.model),
    patientLine(results[0].timeline, label),
    results.map((screening) => [
      headline(screening),
      html("details.more", html("summary", `More about ${screening.model.outcome}`), html("div", details(screening))),
    ]),
    html("div.options", button("Read the chart again", () => show(panel)), button("Print", () => print())),
  ];
}

async function show(work) {
  output.replaceChildren(html("p.waiting", { role: "status" }, "Reading the chart…"));
  const nodes = await work().catch((error) => [errorBox(error)]);
  if (nodes) output.replaceChildren(...nodes.flat(2).filter(Boolean));
}

show(async () => {
  if (arrived.size) remember(null); // The code leaves the address at once, and an earlier patient's session goes.
  if (arrived.has("launch")) return launch();
  if (arrived.size) await signIn();
  return panel();
});
