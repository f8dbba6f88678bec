import { type Token, tokensOf } from "./tokens.ts";

/** A line as `fmt` sees it: a heredoc is part of the line that opens it. */
interface Line {
  text: string;
  /** Where its `=` or its trailing comment starts, if that is lined up with its neighbours'. */
  mark: number | undefined;
}

/**
 * Lines up `=` and trailing comments around edited lines, as `fmt` would, so that an edit does not fail that check.
 * Lines that were not in order before are left as they are.
 */
export function realigned(before: string, after: string): string {
  return [equalsIn, commentIn].reduce((text, markIn) => {
    const old = runsOf(before, markIn);
    const known = new Set(old.flat().map((line) => line.text));
    const untidy = new Set(
      old.filter((run) => aligned(run) !== written(run)).flatMap((run) => run.map((line) => line.text)),
    );
    const isDue = (run: Line[]) =>
      run.some((line) => !known.has(line.text)) && !run.some((line) => untidy.has(line.text));
    return runsOf(text, markIn)
      .map((run) => (isDue(run) ? aligned(run) : written(run)))
      .join("");
  }, after);
}

type MarkFinder = (tokens: Token[]) => Token | undefined;

/** A value that goes on in the next line stands alone. */
const equalsIn: MarkFinder = (tokens) => {
  const signs = tokens.filter(({ kind }) => kind === "sign");
  const at = signs.findIndex(({ text }) => text === "=");
  const rest = signs.slice(at + 1);
  const count = (pattern: RegExp) => rest.filter(({ text }) => pattern.test(text)).length;
  return at >= 0 && count(/^[$%]?[([{]/) === count(/^[)\]}]/) ? signs[at] : undefined;
};

const commentIn: MarkFinder = (tokens) =>
  tokens.length > 1 && /^(#|\/\/)/.test(tokens.at(-1)?.text ?? "") ? tokens.at(-1) : undefined;

/** Consecutive lines that have the mark are one run. Any other line is a run by itself. */
function runsOf(text: string, markIn: MarkFinder): Line[][] {
  const runs: Line[][] = [];
  let [start, tokens] = [0, [] as Token[]];
  const endLine = (end: number) => {
    const found = markIn(tokens);
    const line = { text: text.slice(start, end), mark: found && found.start - start };
    const run = runs.at(-1);
    if (found && run?.[0]?.mark !== undefined) run.push(line);
    else runs.push([line]);
    [start, tokens] = [end, []];
  };
  for (const token of tokensOf(text) ?? []) {
    if (token.kind === "line") endLine(token.end);
    else tokens.push(token);
  }
  endLine(text.length);
  return runs;
}

function written(run: Line[]): string {
  return run.map(({ text }) => text).join("");
}

function aligned(run: Line[]): string {
  if (run[0]?.mark === undefined) return written(run);
  const leads = run.map(({ text, mark }) => text.slice(0, mark).trimEnd());
  const width = Math.max(...leads.map((lead) => lead.length));
  return run.map(({ text, mark }, index) => `${leads[index]?.padEnd(width)} ${text.slice(mark)}`).join("");
}
