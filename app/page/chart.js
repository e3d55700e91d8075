// A stand-in for an EHR, which draws the cards for a made-up patient.

import { json } from "./api.js";
import { html } from "./dom.js";
import { errorBox } from "./errors.js";

function drawn({ summary, detail, source, suggestions, overrideReasons }) {
  const paragraphs = detail.split("\n\n").map((markdown) => html("p", markdown.replace(/\\(.)/g, "$1")));
  const click = () => document.querySelector("iframe").scrollIntoView();
  return html(
    "section.card.hook",
    html("h3", summary),
    paragraphs,
    html(
      "p.choices",
      html("button.primary", { click }, "Open the risk screen"),
      suggestions.map(({ label }) => html("button", { disabled: "" }, label)),
      html(
        "select",
        { "aria-label": "Reason to dismiss" },
        html("option", "Dismiss, because…"),
        overrideReasons.map(({ display }) => html("option", { disabled: "" }, display)),
      ),
    ),
    html("p.provenance", `Source: ${source.label}`),
  );
}

const nodes = await json("cards").then(
  ({ cards }) => (cards.length ? cards.map(drawn) : [html("p", "No model flags this patient, so there is no card.")]),
  (error) => [errorBox(error)],
);
document.querySelector(".output").replaceChildren(...nodes);
