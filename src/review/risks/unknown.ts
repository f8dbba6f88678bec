/** Stands for a value, or a part of a text, that is unknown until the apply. Discovery has the same mark. */
export const UNKNOWN = "\0";

/** An unknown ARN, ID or name. The cloud makes it, so it is no wildcard. */
export const UNKNOWN_NAME = `${UNKNOWN}\u0003`;

export function isUnknown(value: unknown): boolean {
  return typeof value === "string" && value.includes(UNKNOWN);
}

/** Whether an unknown part of the text could be anything, a wildcard too. */
export function mayBeAnything(text: string): boolean {
  return text.replaceAll(UNKNOWN_NAME, "").includes(UNKNOWN);
}

/** Whether this attribute of this type identifies something in a cloud. */
export function isIdentifier(type: string, attribute: string): boolean {
  return (
    /^(aws|awscc|google|azurerm|azuread|random)_/.test(type) &&
    /(^|_)(arns?|ids?|name|bucket|url|email|member|issuer|identity|partition|region|suffix|hex)$/.test(
      attribute,
    )
  );
}

/** Whether a partly unknown text may turn out to be `known`. */
export function mayBecome(partial: string, known: string): boolean {
  return matches(partial.replaceAll(UNKNOWN_NAME, "*").replaceAll(UNKNOWN, "*"), known);
}

/** IAM's wildcards, `*` and `?`. A regular expression would take too long on a pattern with many. */
export function matches(pattern: string, text: string): boolean {
  let [at, from, star, resume] = [0, 0, -1, 0];
  while (from < text.length) {
    if (pattern[at] === "*") [star, resume] = [at++, from];
    else if (pattern[at] === text[from] || (pattern[at] === "?" && text[from] !== "*"))
      [at, from] = [at + 1, from + 1];
    else if (star >= 0) [at, from] = [star + 1, ++resume];
    else return false;
  }
  return /^\**$/.test(pattern.slice(at));
}
