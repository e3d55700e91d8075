// The models view: what the store holds, and each version's report.

import { call, json } from "./api.js";
import { html, table } from "./dom.js";
import { View } from "./view.js";
import { day, years } from "./words.js";

const view = new View("models");
const PURPOSES = {
  "next-diagnoses": "Predicts a patient's next diagnoses.",
  notes: "Follows a phenotype through a stay's notes.",
};

export function showModels() {
  view.show(async () =>
    [...Map.groupBy(await json("v1/models"), ({ name }) => name).values()].map(modelCard),
  );
}

function modelCard(versions) {
  const model = versions.find(({ active }) => active) ?? versions.at(-1);
  const rows = versions
    .toReversed()
    .map((version) => [
      [
        html("span", version.version),
        version.default && html("span.chip", "Default"),
        version.active && html("span.chip.calm", "In use"),
        version.demo && html("span.chip.demo", "Demo"),
      ],
      day(version.created),
      version.report
        ? html("button", { click: () => openReport(version.report) }, "Open report")
        : "No report",
    ]);
  return html(
    "section.card.model",
    html("h3", model.name),
    html(
      "p.lead",
      PURPOSES[model.kind] ?? `Gives the risk of ${model.outcome} within ${years(model.horizons)}.`,
    ),
    table(["Version", "Trained", html("span.unseen", "Report")], rows),
  );
}

/** See report.js. */
function openReport(path) {
  const tab = open("page/report.html");
  addEventListener("message", async function deliver({ source }) {
    if (source !== tab) return;
    removeEventListener("message", deliver);
    try {
      tab.postMessage(await (await call(path.slice(path.lastIndexOf("v1/models/")))).text(), origin);
    } catch (error) {
      tab.close();
      view.show(() => Promise.reject(error));
    }
  });
}
