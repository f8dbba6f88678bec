const SHORTEST_SECRET = 8;
const MASK = "(sensitive)";

/** Scrubs known secrets from text by value. Everything that leaves the bot passes through one. */
export class Redactor {
  readonly #parent: Redactor | undefined;
  readonly #secrets = new Set<string>();
  /** Spellings by their first characters, so that scrubbing is one pass however many are known. */
  readonly #spellings = new Map<string, Set<string>>();

  constructor(parent?: Redactor) {
    this.#parent = parent;
  }

  /** A redactor for one job: it knows this one's secrets, and its own end with it. */
  child(): Redactor {
    return new Redactor(this);
  }

  add(secrets: Iterable<string | undefined>): this {
    for (const secret of secrets) {
      if (secret === undefined || secret.length < SHORTEST_SECRET) continue;
      this.#secrets.add(secret);
      for (const spelling of spellingsOf(secret)) {
        const start = spelling.slice(0, SHORTEST_SECRET);
        this.#spellings.set(start, (this.#spellings.get(start) ?? new Set<string>()).add(spelling));
      }
    }
    return this;
  }

  /** This redactor's own secrets, without its parent's. */
  get secrets(): string[] {
    return [...this.#secrets];
  }

  scrub(text: string): string {
    let scrubbed = "";
    let hiddenUntil = 0;
    for (let at = 0; at + SHORTEST_SECRET <= text.length; at++) {
      const length = this.#longestAt(text, at);
      if (length === 0) continue;
      if (at >= hiddenUntil) scrubbed += text.slice(hiddenUntil, at) + MASK;
      hiddenUntil = Math.max(hiddenUntil, at + length);
    }
    return scrubbed + text.slice(hiddenUntil);
  }

  /** A copy of a JSON value with every string scrubbed. */
  scrubAll<T>(value: T): T {
    if (value === undefined) return value;
    const scrubStrings = (_key: string, item: unknown) =>
      typeof item === "string" ? this.scrub(item) : item;
    return JSON.parse(JSON.stringify(value, scrubStrings)) as T;
  }

  #longestAt(text: string, at: number): number {
    let longest = this.#parent ? this.#parent.#longestAt(text, at) : 0;
    if (this.#spellings.size === 0) return longest;
    for (const spelling of this.#spellings.get(text.slice(at, at + SHORTEST_SECRET)) ?? []) {
      if (spelling.length > longest && text.startsWith(spelling, at)) longest = spelling.length;
    }
    return longest;
  }
}

/** Terraform quotes strings and prints long ones line by line; URLs and headers encode them. */
function spellingsOf(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const quoted = JSON.stringify(secret).slice(1, -1);
  return [
    secret,
    quoted,
    quoted.replaceAll(/[$%]\{/g, (opening) => opening.charAt(0) + opening),
    quoted.replaceAll(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`),
    encodeURIComponent(bytes.toString()),
    bytes.toString("base64"),
    ...secret.split("\n").map((line) => line.trim()),
  ].filter((spelling) => spelling.length >= SHORTEST_SECRET);
}
