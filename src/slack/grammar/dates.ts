// Dates and durations as people type them. The libraries guess at anything, so this file refuses what they would guess.
import { casual, type ParsedResult } from "chrono-node/en";
import parseDuration from "parse-duration";
import { Refusal } from "../../support/errors.ts";
import { HOUR_MS, MINUTE_MS } from "../../support/time.ts";
import { echo, plainName } from "./typography.ts";
import type { Word } from "./words.ts";

/** The side of now on which a date must be. It also says which Monday is meant. */
export type Tense = "future" | "past";

const DAY_MS = 24 * HOUR_MS;
const MOST_WORDS = 8;
const LIKE = "such as 2027-01-04 09:00, Jan 4, or monday 9am CET";
const OR_QUOTE = "If the reason begins there, put the reason in quotes.";

const AMOUNT = /(\d+(?:\.\d+)?) ?([a-z]+)(?:,? (?:and )?)?/giy;
const OFFSET = /^(?:utc|gmt)?[+-]\d{1,2}(?::?\d\d)?$/i;
/** The library knows many more, but they are also words, as GET and EAST are, or stand for several zones. */
const ZONE =
  /^(?:utc|gmt|[ce]es?t|bst|msk|[pme][sd]?t|cd?t|ak[sd]t|brt|jst|kst|sgt|hkt|a[ecw][sd]t|nz[sd]t|sast)$/i;
const UNCLEAR_ZONE = /^(?:[icasg]st|local|pacific|eastern|central|mountain)$/i;
const CITIES = new Set(Intl.supportedValuesOf("timeZone").map((zone) => zone.replace(/.*\//, "")));
const ZONE_NAME = /^(?:africa|america|antarctica|asia|atlantic|australia|europe|indian|pacific|etc|us)\//i;
const VAGUE =
  /\b(?:morning|afternoon|evening|(?:to)?night|week(?:end|day)|(?:next|this|last) (?:week|month|year))\b/i;
const DAY_AND_MONTH = /(?:^|\s)(\d\d?)(?:\/(\d\d?)\b|([.-])(\d\d?)\3\d)/;
const CLOCK = /\d[:.]\d\d|\d ?[ap]m\b|noon|midday|midnight/i;

/** In milliseconds. */
export function readDuration(typed: string): number {
  const duration = durationIn(tidy(typed));
  if (duration) return duration;
  throw new Refusal(
    `${echo(typed)} is not a length of time. Write a number above 0 and its unit, such as 90m, 2h or 3 days.`,
  );
}

/** How many of these words spell the duration that they begin with. At least one, for `readDuration` to refuse. */
export function wordsOfDuration(words: Word[]): number {
  return Math.max(1, prefixesOf(words).findLastIndex((text) => durationIn(text) !== undefined) + 1);
}

function durationIn(typed: string): number | undefined {
  const text = typed.replace(/^(?:an?|one) /i, "1 ").replace(/(?<=\dh\d\d)$/i, "m");
  const amounts = [...text.matchAll(AMOUNT)];
  // A capital M is a month in some tools.
  const units = amounts.map(([, , unit]) => (unit === "M" ? 0 : (parseDuration(`1${unit}`) ?? 0)));
  const isWhole = amounts.map(([amount]) => amount).join("") === text;
  const descends = units.every((unit, at) => unit >= 1000 && unit < (units[at - 1] ?? Infinity));
  return (isWhole && descends && parseDuration(text)) || undefined;
}

/** A time without a zone is UTC, and a day without a time is its start. */
export function readDate(typed: string, tense: Tense, now: number): number {
  const { text, zone } = splitZone(tidy(typed));
  const refuse = (why: string) => new Refusal(`${echo(typed)} ${why}`);
  const duration = durationIn(text);
  if (duration && tense === "past") return now - duration;
  if (duration) throw refuse(`is a length of time, not a date. Write a date, ${LIKE}.`);

  const offsetAt = (time: number) => (zone ? offsetOf(zone, time) : 0);
  // The library is shown the zone's wall clock as if it were UTC.
  const wallNow = now + offsetAt(now);
  const parse = (what: string) => parseWhole(what, wallNow, tense);
  const found = parse(text);
  if (!found || isZoned(/[a-z]*$/i.exec(text)?.[0]))
    throw refuse(`is not a date that tfchat can read. Write one ${LIKE}.`);
  const doubt = whyUnclear(found, wallNow, parse);
  if (doubt) throw refuse(doubt);

  const { start } = found;
  const isRelative = found.tags().has("result/relativeDate");
  const read = start.date().getTime();
  let time = isRelative || hasClock(found) ? read : read - (read % DAY_MS);
  if (isRelative) time -= offsetAt(now);
  else if (zone) {
    if (start.isCertain("timezoneOffset")) throw refuse("names two zones. Keep one.");
    const wall = time;
    const around = new Set([wall - DAY_MS, wall + DAY_MS].map(offsetAt));
    const [offset, another] = [...around].filter((one) => offsetAt(wall - one) === one);
    if (offset === undefined || another !== undefined)
      throw refuse("falls in a change of the clocks. Write the offset, such as +02:00.");
    time -= offset;
  }
  if (tense === "future" ? time > now : time <= now) return time;
  const asRead = `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;
  throw refuse(
    `is ${asRead}, which ${tense === "future" ? "has passed" : "is still to come"}. A time without a zone is UTC, and a day without a time is its start.`,
  );
}

/** Whether a date that `readDate` has taken names no time of day. */
export function isDayAlone(typed: string, now: number): boolean {
  const found = parseWhole(splitZone(tidy(typed)).text, now, "future");
  return found !== undefined && !hasClock(found) && !found.tags().has("result/relativeDate");
}

/** How many of these words spell the date that they begin with. It refuses where the next word may belong to it. */
export function wordsOfDate(words: Word[], now: number): number {
  let [count, found]: [number, ParsedResult | undefined] = [1, undefined];
  const prefixes = prefixesOf(words);
  const wordAt = (at: number) => (at < prefixes.length ? tidy(words[at]?.text ?? "") : "");
  for (const [at, text] of prefixes.entries()) {
    const isComplete = found?.start.isCertain("day") && hasClock(found);
    if (isZone(wordAt(at)) || isZoned(wordAt(at))) break;
    if (isComplete && !/^(?:[ap]m|\d{4})$/i.test(wordAt(at))) break;
    const attached = splitZone(text);
    const longer = parseWhole(attached.text, now, "future");
    if (longer && attached.zone) return at + 1;
    if (longer) [count, found] = [at + 1, longer];
  }
  if (!found) return count;
  const next = wordAt(count);
  if (isZone(next)) return count + (/^(?:utc|gmt) [+-]\d/i.test(`${next} ${wordAt(count + 1)}`) ? 2 : 1);
  const isPlace = CITIES.has(next) || (/^(?:\p{Lu}|my$|our$)/u.test(next) && wordAt(count + 1) === "time");
  const isAbbreviation = isZoned(next) && next === next.toUpperCase();
  const mayBeZone = isAbbreviation || (hasClock(found) && (isPlace || UNCLEAR_ZONE.test(next)));
  if (mayBeZone && !found.start.isCertain("timezoneOffset"))
    throw new Refusal(
      `${echo(next)} does not name one time zone. Write an offset or a place, such as +05:30 or Asia/Kolkata. ${OR_QUOTE}`,
    );
  const maybeClock = /^(?:at|@)$/i.test(next) ? wordAt(count + 1) : next;
  if (/^[ap]m$/i.test(next) || (!hasClock(found) && /^\d+(?:h\d*|[ap]m.*|[:.]\d.*)?$/i.test(maybeClock)))
    throw new Refusal(`${echo(maybeClock)} is not a time of day. Write one as 17:00 or 5pm. ${OR_QUOTE}`);
  return count;
}

function whyUnclear(
  found: ParsedResult,
  wallNow: number,
  parse: (text: string) => ParsedResult | undefined,
): string | undefined {
  const { text, start } = found;
  if (VAGUE.test(text)) return `is too vague. Write a day and a time, ${LIKE}.`;
  if (found.tags().has("result/relativeDate")) return undefined;
  const date = start.date();
  const [, first, afterSlash, , second = afterSlash] = DAY_AND_MONTH.exec(text) ?? [];
  const [one, other] = [Number(first), Number(second)];
  if (one !== other && Math.max(one, other) <= 12)
    return "could have the day or the month first. Write it as 2027-01-04 or Jan 4.";
  if (start.isCertain("hour") && !hasClock(found)) return "has no clear time of day. Write 17:00 or 5pm.";
  if (/midnight/i.test(text) && (start.isCertain("weekday") || /\d|tomorrow/i.test(text)))
    return "could be the start or the end of that day. Write 00:00 or 23:59.";
  if (start.isCertain("month") && !start.isCertain("day")) return "names no day of that month.";
  if (start.isCertain("day")) {
    const day = new Date(
      Date.UTC(start.get("year") ?? 0, (start.get("month") ?? 0) - 1, start.get("day") ?? 0),
    );
    if (start.isCertain("weekday") && start.get("weekday") !== day.getUTCDay())
      return "names a weekday on which that date does not fall.";
    // Last week's date would otherwise pass for next year's.
    const isFar = Math.abs(date.getTime() - wallNow) > 183 * DAY_MS;
    return isFar && !start.isCertain("year") ? "could be past or to come. Write the year too." : undefined;
  }
  if (!start.isCertain("weekday")) return undefined;
  const isToday = start.get("weekday") === new Date(wallNow).getUTCDay();
  const isLaterToday = hasClock(found) && Math.abs(date.getTime() - wallNow) < DAY_MS;
  const plain = parse(text.replace(/\b(?:next|this|last) /i, ""));
  return (isToday && !isLaterToday) || plain?.start.date().getTime() !== date.getTime()
    ? "could be in either of two weeks. Write the date."
    : undefined;
}

function parseWhole(text: string, now: number, tense: Tense): ParsedResult | undefined {
  const parseAt = (time: number) => {
    const options = { forwardDate: tense === "future" };
    const [found] = casual.parse(text, { instant: new Date(time), timezone: 0 }, options);
    return found?.text.replace(/\.$/, "") === text && !found.end ? found : undefined;
  };
  const found = parseAt(now);
  if (!found || tense === "future" || found.start.isCertain("month")) return found;
  // The library takes the nearest such weekday or time, on either side.
  const period = found.start.isCertain("weekday") ? 7 * DAY_MS : DAY_MS;
  return found.start.date().getTime() > now ? parseAt(now - period) : found;
}

function hasClock({ text }: ParsedResult): boolean {
  return CLOCK.test(text.replace(/\d+\.\d+\.\d+/, ""));
}

/** Takes a zone off the end, also one that is written onto the time. */
function splitZone(typed: string): { text: string; zone?: string } {
  const [, text, zone] =
    /^(.*?(?:\d:\d\d|\d ?[ap]m))([a-z]+)$/i.exec(typed) ?? /^(.*) (\S+)$/.exec(typed) ?? [];
  return text && isZone(zone) ? { text, zone } : { text: typed };
}

function isZone(word = ""): boolean {
  return /^z$/i.test(word) || ZONE.test(word) || OFFSET.test(word) || ZONE_NAME.test(word);
}

/** Whether the library would take the word for a zone. */
function isZoned(word = ""): boolean {
  return /^[a-z]{2,5}$/i.test(word) && libraryOffset(word, 0) !== undefined;
}

function libraryOffset(zone: string, time: number): number | undefined {
  const [found] = casual.parse(`${new Date(time).toISOString().slice(0, 10)} 12:00 ${zone}`);
  const minutes =
    found?.text.endsWith(zone) && found.start.isCertain("timezoneOffset")
      ? found.start.get("timezoneOffset")
      : null;
  return minutes === null ? undefined : minutes * MINUTE_MS;
}

/** These follow summer time. */
const PLACES: Record<string, string> = {
  PT: "America/Los_Angeles",
  MT: "America/Denver",
  CT: "America/Chicago",
  ET: "America/New_York",
  CET: "Europe/Berlin",
  EET: "Europe/Helsinki",
};

function offsetOf(zone: string, time: number): number {
  const unknown = new Refusal(`There is no time zone ${echo(zone)}. Write one as +02:00 or Europe/Berlin.`);
  const timeZone = ZONE_NAME.test(zone) ? zone : PLACES[zone.toUpperCase()];
  let named = zone.replace(/^z$|^(?=[+-])/i, "GMT");
  try {
    if (timeZone)
      named = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" })
        .format(time)
        .replace(/.* /, "");
  } catch {
    throw unknown;
  }
  const offset = libraryOffset(named, time);
  if (offset === undefined || Math.abs(offset) > 14 * HOUR_MS) throw unknown;
  return offset;
}

function tidy(typed: string): string {
  return plainName(typed.replaceAll(/\s+/g, " "))
    .replaceAll(/\(([^()]*)\)$/g, "$1")
    .replaceAll(/(?<![a-z])([ap])\.m\b\.?/gi, "$1m")
    .replace(/\b(utc|gmt) (?=[+-]\d)/i, "$1")
    .replace(/[,:;.]$/, "")
    .trim();
}

/** The first word, the first two, and so on. A word in quotes stands alone. */
function prefixesOf(words: Word[]): string[] {
  const quoted = words.findIndex(({ quoting }) => quoting !== "none");
  const open = words.slice(0, Math.min(MOST_WORDS, quoted === -1 ? Infinity : quoted));
  const joined = (count: number) => open.slice(0, count).map(({ text }) => text);
  return open.map((_, at) => tidy(joined(at + 1).join(" ")));
}
