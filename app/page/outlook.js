// The risk by horizon, and over the past years.

import { bar, legend, percent, stem, strip, ticksUpTo, timeScale, yearLabels } from "./charts.js";
import { card, html, svg, table } from "./dom.js";
import { capitalised, crowdFor, day, frequency, number, WITHHELD, within } from "./words.js";

const LEGEND = { patient: "This patient", interval: "95% interval", reference: "Same age and sex" };

export function byHorizon({ risk }) {
  const entries = risk.filter((entry) => entry.horizon_years > 0);
  if (!entries.length) return null;
  const crowd = crowdFor(entries[0]);
  const most = Math.max(
    ...entries.flatMap((entry) => [entry.probability_interval[1], entry.reference_probability]),
  );
  const rows = entries.map(
    ({ horizon_years, probability, probability_interval, reference_probability, flagged }) => {
      const [low, high] = probability_interval.map((value) => value / most);
      return html(
        "div.horizon",
        html(
          "h4",
          capitalised(within(horizon_years)),
          flagged && html("span.chip.raised", "Above threshold"),
        ),
        strip(bar("interval", low, high), stem("patient", probability / most)),
        html("strong", frequency(probability, crowd)),
        strip(stem("reference", reference_probability / most)),
        html("span", html("span.unseen", "Same age and sex: "), frequency(reference_probability, crowd)),
      );
    },
  );
  return card(
    "horizons",
    "Looking ahead",
    "The chance of a first diagnosis by each horizon.",
    rows,
    legend(LEGEND),
  );
}

export function overTime(points) {
  const now = points.at(-1).risk;
  const place = now.findIndex((entry) => entry.horizon_years > 0);
  if (place < 0) return null;
  const crowd = crowdFor(now[place]);
  const lead = `The chance ${within(now[place].horizon_years)}, in ${number(crowd)}, from what was known at each date.`;
  const shown = points.slice(points.findIndex((point) => point.risk.length));
  if (shown.length < 2)
    return card("trajectory", "Over time", "The record is too short to give a risk for earlier dates.");

  const series = shown.map(({ as_of, status, risk }) => ({ as_of, status, ...risk[place] }));
  const words = (point) =>
    point.status === "scored" ? frequency(point.probability, crowd) : WITHHELD[point.status];
  const figures = table(
    ["Date", "This patient"],
    series.map((point) => [day(point.as_of), words(point)]),
  );
  return card(
    "trajectory",
    "Over time",
    lead,
    lineChart(series, crowd, words),
    legend(LEGEND),
    html("div.unseen", figures),
  );
}

function lineChart(series, crowd, words) {
  const time = timeScale(series[0].as_of, series.at(-1).as_of);
  const scored = series.filter((point) => point.status === "scored");
  const highest = Math.max(
    ...scored.flatMap((point) => [point.probability_interval[1], point.reference_probability]),
  );
  const ticks = ticksUpTo(Math.max(highest * crowd, 1));
  const height = (probability) => 1 - (probability * crowd) / ticks.at(-1);
  const path = (points, value) =>
    points.map((point) => `${time.place(point.as_of)},${height(value(point))}`).join(" ");

  // A withheld date breaks the line.
  const runs = [[]];
  for (const point of series) point.status === "scored" ? runs.at(-1).push(point) : runs.push([]);
  const lines = runs.map((run) => {
    const upper = path(run, (point) => point.probability_interval[1]);
    const lower = path(run.toReversed(), (point) => point.probability_interval[0]);
    return [
      svg("polygon.interval", { points: `${upper} ${lower}` }),
      svg("polyline.reference", { points: path(run, (point) => point.reference_probability) }),
      svg("polyline.patient", { points: path(run, (point) => point.probability) }),
    ];
  });
  const grid = ticks.map((tick) => {
    const y = percent(height(tick / crowd));
    return [
      svg("line.grid", { x1: 0, x2: "100%", y1: y, y2: y }),
      svg("text", { x: -8, y, dy: 4, "text-anchor": "end" }, tick),
    ];
  });
  const dots = scored.map((point) => {
    const at = { cx: percent(time.place(point.as_of)), cy: percent(height(point.probability)) };
    const title = svg("title", `${day(point.as_of)}: ${words(point)}`);
    return svg("circle.patient", { ...at, r: point === scored.at(-1) ? 5 : 2.5 }, title);
  });
  const plot = svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, lines);
  const years = svg("g", { transform: "translate(0 18)" }, yearLabels(time, "100%"));
  return svg("svg.plot", { "aria-hidden": true }, grid, years, plot, dots);
}
