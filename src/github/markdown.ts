import { plainText, type Phrase } from "../runs/phrase.ts";

/** Words in which GitHub finds no markup, mention, link, emoji or reference to an issue. */
const PLAIN_WORD = /^\(?(?:\p{L}+(?:['’-]\p{L}+)*|\d+)[).,;:!?]*$/u;

/** GitHub has no escape for a mention, but looks for nothing inside code. */
export function code(text: string): string {
  const line = text.replaceAll(/[\r\n]+/g, " ");
  const ticks = backticksAround(line, 1);
  return ticks.length > 1 ? `${ticks} ${line} ${ticks}` : `\`${line || " "}\``;
}

/** A sentence that may quote anything: whatever is not a plain word is set as code. */
export function prose(text: string): string {
  const parts: string[] = [];
  let unusual: string[] = [];
  const flush = () => {
    const [, quoted, punctuation] = /^(.+?)([.,;:]?)$/s.exec(unusual.join(" ")) ?? [];
    if (quoted) parts.push(code(quoted) + punctuation);
    unusual = [];
  };
  for (const word of text.trim().split(/\s+/)) {
    if (PLAIN_WORD.test(word)) {
      flush();
      parts.push(word);
    } else unusual.push(word);
  }
  flush();
  return parts.join(" ");
}

/** A phrase that may have users' text in any part. */
export function phrase(parts: Phrase): string {
  const pieces = parts.map((part) => {
    if (typeof part === "object" && "code" in part) return code(part.code);
    if (typeof part === "object" && "url" in part) return link(prose(part.label), part.url);
    if (typeof part === "object" && "bold" in part) return `**${prose(part.bold)}**`;
    return plainText([part]).replaceAll(/[^\s“”·→…,][^“”·→…,]*(?<!\s)/g, prose);
  });
  // Two spans of code that touch would be read as other spans.
  return pieces.reduce(
    (text, next) => text + (text.endsWith("`") && next.startsWith("`") ? " " : "") + next,
    "",
  );
}

export function codeBlock(text: string, language = "hcl"): string {
  const fence = backticksAround(text, 3);
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

export function folded(label: string, markdown: string): string {
  const escaped = label.replaceAll(/[&<>\r\n]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<details><summary><code>${escaped}</code></summary>\n\n${markdown}\n\n</details>`;
}

export function link(label: string, url: string): string {
  return `[${label}](<${url.replaceAll(/[\s<>\\]/g, encodeURIComponent)}>)`;
}

function backticksAround(text: string, least: number): string {
  const runs = text.match(/`+/g) ?? [];
  return "`".repeat(runs.reduce((length, run) => Math.max(length, run.length + 1), least));
}
