// Numbers and dates in words. Chances are natural frequencies, which are misread less often than percentages.

export const PEOPLE = { F: ["Woman", "women"], M: ["Man", "men"] };

const DAY = new Intl.DateTimeFormat("en-GB", {
  day: "numeric",
  month: "short",
  year: "numeric",
  timeZone: "UTC",
});

export const number = (value, digits = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
export const day = (iso) => (/^\d{4}-\d\d-/.test(iso) ? DAY.format(new Date(iso.slice(0, 10))) : iso);
export const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const within = (years) => (years === 1 ? "within a year" : `within ${years} years`);

/** "1, 5 and 10 years" */
export function years(horizons) {
  const words = [...horizons.slice(0, -1).map(String), plural(horizons.at(-1), "year")];
  return new Intl.ListFormat("en-GB").format(words);
}

/** The crowd in which a risk and its reference are both counted. In 100, rounding would blur the smaller. */
export const crowdFor = ({ probability, reference_probability }) =>
  Math.min(probability, reference_probability) < 0.015 ? 1000 : 100;

export function frequency(probability, crowd) {
  const count = Math.round(probability * crowd);
  if (count === 0) return `fewer than 1 in ${number(crowd)}`;
  if (count === crowd) return `more than ${number(crowd - 1)} in ${number(crowd)}`;
  return `about ${number(count)} in ${number(crowd)}`;
}

/** With a decimal where small differences matter. */
export const count = (probability, crowd) => number(probability * crowd, probability * crowd < 20 ? 1 : 0);

/** The clinician's own calendar day. */
export const today = () => new Date(Date.now() - new Date().getTimezoneOffset() * 60_000).toISOString().slice(0, 10);

export function age(birth, on) {
  return Number(on.slice(0, 4)) - Number(birth.slice(0, 4)) - (on.slice(5) < birth.slice(5));
}

export const WITHHELD = {
  deceased: "The patient has died",
  already_diagnosed: "Already diagnosed",
  outside_population: "Outside this model's population",
  insufficient_history: "Not enough history",
  invalid: "The record cannot be used",
};
