import { Refusal } from "../../support/errors.ts";
import { HOUR_MS } from "../../support/time.ts";
import { isDayAlone, readDate, readDuration, wordsOfDate, wordsOfDuration } from "./dates.ts";
import { flagIn, type Arguments } from "./flags.ts";
import { DASHES } from "./typography.ts";
import { textOf, type Word } from "./words.ts";

const LONGEST_DAYS = 366;
const SEPARATOR = new RegExp(`^[${DASHES}]+$`);

/**
 * Neither the end of a freeze nor its reason needs quotes. So this makes one word of the end, and takes off the
 * text: all that follows the end and any further flags.
 */
export function splitFreeze(words: Word[]): { words: Word[]; text: Word[] } {
  const rest = [...words];
  const taken: Word[] = [];
  let hasEnd = false;
  for (let word = rest[0]; word; word = rest[0]) {
    const flag = word.raw.startsWith(word.text.charAt(0)) ? flagIn(word) : undefined;
    if (hasEnd && !flag) break;
    rest.shift();
    const isEnd = flag?.name === "for" || flag?.name === "until";
    if (!flag || (!isEnd && !hasEnd)) {
      taken.push(word);
      continue;
    }
    if (flag.value) rest.unshift({ ...word, text: flag.value, raw: flag.value });
    if (flag.name === "reason") break;
    hasEnd = true;
    const count = !isEnd ? 1 : flag.name === "for" ? wordsOfDuration(rest) : wordsOfDate(rest, Date.now());
    const value = rest.splice(0, count);
    taken.push({ ...word, text: `--${flag.name}` });
    if (value[0]) taken.push({ ...value[0], text: value.map(({ text }) => text).join(" ") });
  }
  return { words: taken, text: SEPARATOR.test(rest[0]?.raw ?? "") ? rest.slice(1) : rest };
}

/** When the freeze ends. "Until Friday" may be meant to include Friday, so `endsAtDayStart` has the answer say that it does not. */
export function readEnd({ flags }: Arguments<"for" | "until">): { until: number; endsAtDayStart: boolean } {
  const now = Date.now();
  const [end, another] = [...(flags.for ?? []), ...(flags.until ?? [])];
  if (!end) throw new Refusal("Say when the freeze ends, as in --for 90m or --until 2027-01-04 09:00.");
  if (another) throw new Refusal("A freeze has one end. Give either --for or --until, once.");
  const until = flags.for
    ? now + Math.round(readDuration(textOf(end)))
    : readDate(textOf(end), "future", now);
  if (until - now > LONGEST_DAYS * 24 * HOUR_MS)
    throw new Refusal(
      `A freeze lasts at most ${LONGEST_DAYS} days. To stop applies for good, set apply_from: none in tfchat.yml.`,
    );
  return { until, endsAtDayStart: !flags.for && isDayAlone(textOf(end), now) };
}
