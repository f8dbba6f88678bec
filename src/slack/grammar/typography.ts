/** Character classes for what keyboards, input methods and editors make of `-`, `"` and `'`. */
export const DASHES = "\\-‐‑‒–—―−ー－";
export const DOUBLE_QUOTES = '"“”„‟＂';
export const SINGLE_QUOTES = "'‘’‚‛＇";

const LOOKALIKES: Record<string, string> = { "—": "--", "―": "--", "…": "...", "‘": "'", "’": "'" };
const DASH = new RegExp(`[${DASHES}]`, "g");
const LONGEST_ECHO = 60;

/**
 * The ASCII that was meant by a name typed in full-width mode or restyled by an editor. A name with
 * other characters in it, such as 本番（１）, is taken to be spelt as written.
 */
export function plainName(typed: string): string {
  const plain = typed
    .replaceAll(/[！-～]/g, (wide) => wide.normalize("NFKC"))
    .replaceAll(/[—―…‘’]/g, (styled) => LOOKALIKES[styled] ?? styled)
    .replaceAll(DASH, "-");
  return /^\p{ASCII}*$/u.test(plain) ? plain : typed;
}

/** What someone typed, short enough to repeat in a refusal. */
export function echo(typed: string): string {
  const characters = Array.from(typed.replaceAll(/\p{Cc}/gu, " "));
  return `"${characters.slice(0, LONGEST_ECHO).join("")}${characters.length > LONGEST_ECHO ? "…" : ""}"`;
}
