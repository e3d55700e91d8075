// Small charts. Positions are percentages, so that each fits a phone, a screen or a sheet without redrawing.

import { html, svg } from "./dom.js";

export const percent = (share) => `${(100 * share).toFixed(2)}%`;

/** A crowd of 100 or 1,000 dots, with those who get the diagnosis filled in. */
export function crowdOfDots(probability, crowd, kind) {
  const [columns, affected] = [crowd === 100 ? 10 : 40, Math.round(probability * crowd)];
  const dots = Array.from({ length: crowd }, (_, i) =>
    svg(i < affected ? `circle.${kind}` : "circle", {
      cx: (i % columns) + 0.5,
      cy: Math.floor(i / columns) + 0.5,
      r: 0.38,
    }),
  );
  return svg("svg.crowd", { viewBox: `0 0 ${columns} ${crowd / columns}`, "aria-hidden": true }, dots);
}

export function strip(...marks) {
  return svg("svg.strip", { "aria-hidden": true }, marks);
}

export function bar(kind, from, to) {
  const [x, width] = [percent(Math.min(from, to)), percent(Math.abs(to - from))];
  return svg(`rect.${kind}`, { x, width, y: "20%", height: "60%", rx: 2 });
}

/** A line from zero with a dot at its end, which leaves an interval behind it in view. */
export function stem(kind, to) {
  const line = svg("line.stem", { x1: 0, x2: percent(to), y1: "50%", y2: "50%" });
  return svg(`g.${kind}`, line, svg("circle", { cx: percent(to), cy: "50%", r: 4 }));
}

export function rule(kind, at) {
  return svg(`line.${kind}`, { x1: percent(at), x2: percent(at), y1: 0, y2: "100%" });
}

/** For each of `values`, a bar to the left or right of a shared zero. */
export function divergingBars(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const place = (value) => (value - low) / (high - low || 1);
  return values.map((value) =>
    strip(bar(value > 0 ? "raises" : "lowers", place(0), place(value)), rule("zero", place(0))),
  );
}

/** Round steps from zero to at least `most`. */
export function ticksUpTo(most) {
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const step = [1, 2, 5, 10].find((multiple) => multiple * unit * 4 >= most) * unit;
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, i) => Number((i * step).toPrecision(3)));
}

/** Places dates between 0 and 1, and gives a few New Years' days to label. */
export function timeScale(first, last) {
  const [start, end] = [Date.parse(first), Date.parse(last)];
  const place = (iso) => (end > start ? (Date.parse(iso) - start) / (end - start) : 1);
  const [from, to] = [Number(first.slice(0, 4)) + 1, Number(last.slice(0, 4))];
  const step = [1, 2, 5, 10, 20].find((years) => to - from < 7 * years) ?? 50;
  const years = [];
  for (let year = Math.ceil(from / step) * step; year <= to; year += step) {
    years.push({ year, at: place(`${String(year).padStart(4, "0")}-01-01`) });
  }
  return { place, years };
}

export function yearLabels({ years }, y) {
  return years.map(({ year, at }) => svg("text", { x: percent(at), y, "text-anchor": "middle" }, year));
}

export function legend(entries) {
  return html(
    "ul.legend",
    Object.entries(entries).map(([kind, text]) => html("li", html(`i.${kind}`), text)),
  );
}
