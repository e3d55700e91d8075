// A link cannot carry the API key, so the page fetches a report and hands it to this tab. An imported model's
// report is someone else's HTML: the tab lets go of the page, and forbids all script before writing it.
const NO_SCRIPT = `<!doctype html><meta http-equiv="Content-Security-Policy" content="script-src 'none'">`;

function show(report) {
  window.opener = null;
  document.open();
  document.write(NO_SCRIPT + report);
  document.close();
  // A reload finds the report in the tab's history, where each link within it starts a new entry.
  const keep = () => history.replaceState(report, "");
  addEventListener("hashchange", keep);
  keep();
}

addEventListener("message", (event) => {
  if (event.source === window.opener && event.origin === origin) show(event.data);
});
addEventListener("load", () => {
  if (history.state) show(history.state);
  else window.opener?.postMessage("ready", origin);
});
