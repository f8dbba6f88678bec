/** A piece of HCL source with its place. Unlike a parsed value, these let a file be edited and otherwise left as it is. */
export interface Token {
  kind: "name" | "number" | "sign" | "text" | "line" | "comment";
  text: string;
  start: number;
  end: number;
  /** For a token that opens a bracket, a string or an interpolation: the index of the one that closes it. */
  closedAt?: number;
}

const CODE =
  /(?<space>[ \t\uFEFF]+)|(?<line>\r?\n)|(?<comment>(?:#|\/\/)[^\r\n]*|\/\*[^]*?\*\/)|(?<name>[\p{ID_Start}_][\p{ID_Continue}-]*)|(?<number>\d+)|<<-?(?<marker>[\p{ID_Continue}-]+)\r?\n|[=!<>]=|=>|\.\.\.|[^]/uy;
const QUOTED_TEXT = /(?:[^"\\$%]|\\[^]|\$\$\{|%%\{|[$%](?!\{))+/y;
const HEREDOC_TEXT = /(?:[^\n$%]|\$\$\{|%%\{|[$%](?!\{))*\n?/y;
const INTERPOLATION = /[$%]\{~?/y;
const CLOSERS: Record<string, string> = { "(": ")", "[": "]", "{": "}" };

/** Undefined if a bracket or a string is not closed. */
export function tokensOf(source: string): Token[] | undefined {
  const tokens: Token[] = [];
  const open: { token: Token; closer: string; within: "code" | "quotes" | "heredoc" }[] = [];
  let at = 0;
  const match = (pattern: RegExp) => {
    pattern.lastIndex = at;
    return pattern.exec(source);
  };
  const take = (kind: Token["kind"], text: string): Token => {
    const token = { kind, text, start: at, end: (at += text.length) };
    tokens.push(token);
    return token;
  };
  const close = (text: string) => {
    open.pop()!.token.closedAt = tokens.length;
    take("sign", text);
  };

  while (at < source.length) {
    const { within = "code", closer } = open.at(-1) ?? {};
    if (within !== "code") {
      const text = match(within === "quotes" ? QUOTED_TEXT : HEREDOC_TEXT)?.[0];
      const opening = text ? undefined : match(INTERPOLATION)?.[0];
      if (
        within === "heredoc" &&
        source[at - 1] === "\n" &&
        text &&
        text.trim() === closer &&
        !match(/[^\n]*[$%]\{/y)
      )
        close(text.trimEnd());
      else if (text) take("text", text);
      else if (opening) open.push({ token: take("sign", opening), closer: "}", within: "code" });
      else if (source[at] === '"') close('"');
      else return undefined;
      continue;
    }
    const { 0: text, groups = {} } = match(CODE)!;
    const kind = (["line", "comment", "name", "number"] as const).find((name) => groups[name]);
    if (groups.space) at += text.length;
    else if (kind) take(kind, text);
    else if (text === closer) close(text);
    else if (")]}".includes(text)) return undefined;
    else if (groups.marker)
      open.push({ token: take("sign", text), closer: groups.marker, within: "heredoc" });
    else if (text === '"') open.push({ token: take("sign", text), closer: text, within: "quotes" });
    else if (CLOSERS[text]) open.push({ token: take("sign", text), closer: CLOSERS[text], within: "code" });
    else take("sign", text);
  }
  return open.length === 0 ? tokens : undefined;
}
