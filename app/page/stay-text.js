// Plain notes, as a clinician pastes them, turned into a stay. A line that starts with a date starts a note.

const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const MONTH = `(?:${MONTHS.join("|")})[a-z]*\\.?`;
const DATE = [
  String.raw`\d{4}[-/]\d\d?[-/]\d\d?`,
  String.raw`\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)`,
  String.raw`\d\d?(?:st|nd|rd|th)?[- ]${MONTH},?[- ]\d{4}`,
  String.raw`${MONTH} \d\d?(?:st|nd|rd|th)?,? \d{4}`,
].join("|");
const CLOCK = String.raw`(?:(?:T|,? +(?:at +)?)(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::\d\d)? ?(?<half>[ap]m\b)?(?<zone>Z|[+-]\d\d:\d\d)?)?`;
const TITLE = String.raw`(?:(?<type>[a-z/& ]{0,30}\b(?:note|report|summary|round|admitted|admission(?: date)?|date(?: of service)?)\b)(?: on)?[-–,:( ]+)?`;
const WEEKDAY = String.raw`(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?`;
const DATED = new RegExp(String.raw`^[-=#*[( \t]*${TITLE}${WEEKDAY}(?<date>${DATE})(?!\d)${CLOCK}[-–=*\]):,. \t]*`, "i");
const NUMBERED = /^[-=#*[ \t]*(?:hospital |icu )?(?:day|hd) ?#?(?<number>\d{1,3})[ \t]*(?:[-–:.\]]+[ \t]*|$)/i;

const DAY_MS = 86_400_000;
const LONGEST_GAP_DAYS = 60;
const UNDATED = Date.UTC(2000, 0, 1);

export class AmbiguousDates extends Error {}

/** `order` is "dmy" or "mdy", for dates that could be either. `dated` tells whether the days have real dates. */
export function readNotes(texts, order) {
  const files = texts.map((text) => text.trim().split(/\r\n?|\n/)).filter(([first]) => first);
  if (!files.length) throw new Error("There are no notes here to read.");
  const dates = files.flat().flatMap((line) => DATED.exec(line)?.groups.date ?? []);
  const dated = dates.length > 0;
  order ??= orderOf(dates);
  const headers = files.map((lines) => lines.map((line) => (dated ? datedHeader(line, order) : numberedHeader(line))));
  const times = headers.flat().filter(Boolean);
  const admitted_at = dated ? admissionOf(times) : isoDay(UNDATED);

  const notes = files.flatMap((lines, file) => {
    if (times.length && !headers[file].some(Boolean)) {
      throw new Error("One of the files has no date. Start each note with its date.");
    }
    const found = [{ time: admitted_at, lines: [] }];
    lines.forEach((line, i) => {
      const header = headers[file][i];
      // An old date in the middle of a note is part of the history that it tells.
      if (!header || (header.time < admitted_at && lines[i - 1]?.trim())) return found.at(-1).lines.push(line);
      // What stands above the first date belongs to the first note.
      const above = found[0].header ? [] : found.pop().lines;
      found.push({ ...header, header, lines: [...above, header.rest] });
    });
    return found.map(({ time, type, lines }) => ({ time, type, text: lines.join("\n").trim() }));
  });
  return { stay: { admitted_at, notes: notes.filter(({ text }) => text) }, dated };
}

function datedHeader(line, order) {
  const match = DATED.exec(line);
  if (!match) return null;
  const { date, type, hour, minute, half, zone = "" } = match.groups;
  const hours = half ? (hour % 12) + (/p/i.test(half) ? 12 : 0) : hour;
  const clock = hour ? `T${String(hours).padStart(2, "0")}:${minute}${zone.toUpperCase()}` : "";
  const title = /^date/i.test(type) ? undefined : type?.trim();
  return { time: calendarDay(date, order) + clock, type: title, rest: line.slice(match[0].length) };
}

function numberedHeader(line) {
  const match = NUMBERED.exec(line);
  return match && { time: isoDay(UNDATED + match.groups.number * DAY_MS), rest: line.slice(match[0].length) };
}

/** A line such as "Admitted 4 March 2025", or else the first note of the latest run of notes. */
function admissionOf(headers) {
  const days = headers.map(({ time }) => time.slice(0, 10)).sort();
  const first = days.findLast((day, i) => !i || Date.parse(day) - Date.parse(days[i - 1]) > LONGEST_GAP_DAYS * DAY_MS);
  const stated = headers.findLast(({ type, rest }) => /^(admitted|admission date)$/i.test(type) && !rest);
  return stated?.time.slice(0, 10) ?? first;
}

function orderOf(dates) {
  const pairs = dates.flatMap((date) => (/^\d\d?\D\d/.test(date) ? [date.split(/\D/).map(Number)] : []));
  if (pairs.some(([first]) => first > 12)) return "dmy";
  if (pairs.some(([, second]) => second > 12) || pairs.every(([first, second]) => first === second)) return "mdy";
  throw new AmbiguousDates();
}

function calendarDay(date, order) {
  const numbers = date.match(/\d+/g).map(Number);
  const named = MONTHS.findIndex((month) => date.toLowerCase().includes(month)) + 1;
  const [a, b, c] = numbers;
  const [year, month, day] = named ? [b, named, a] : a > 999 ? numbers : order === "dmy" ? [c, b, a] : [c, a, b];
  const time = new Date(Date.UTC(year < 100 ? year + (year < 70 ? 2000 : 1900) : year, month - 1, day));
  if (time.getUTCMonth() !== month - 1) throw new Error(`A note starts with ${date}, which is no date.`);
  return isoDay(time);
}

const isoDay = (time) => new Date(time).toISOString().slice(0, 10);

export const dateOfDay = (admitted, number) => isoDay(Date.parse(admitted.slice(0, 10)) + number * DAY_MS);
