/** No plan marks a provider's, a connection's or a write-only argument. */
const SECRET_ARGUMENT =
  /(?:pass(?:word|phrase)|secret|token|(?:api|access|private|secret)_?key)(?:_string)?(?:_wo)?"?\s*[=:]\s*"[^"$]+"|\bsensitive\(\s*"/i;
const LITERAL = /"((?:\$\{[^}]*\}|\$(?!\{)|[^"\\$]|\\.)*)"|=\s*(\d+)\s*$/g;
const PLACEHOLDER = /\$\{[^}]*\}|%[sdv]/;
/** Less of a secret than this is in many a harmless template. */
const SHORTEST_PIECE = { atAnEnd: 4, within: 8 };

/** Whether lines of code give away what masking by value misses: a short secret, or the template that makes one. */
export function givesAwaySecret(code: string, secrets: string[]): boolean {
  const known = new Set(secrets);
  return code
    .split("\n")
    .some(
      (line) =>
        SECRET_ARGUMENT.test(line) ||
        Array.from(line.matchAll(LITERAL), ([, text, number]) => text ?? number ?? "").some(
          (literal) => known.has(literal) || isTemplateOf(literal.split(PLACEHOLDER), secrets),
        ),
    );
}

function isTemplateOf(pieces: string[], secrets: string[]): boolean {
  const [first = "", last = ""] = [pieces[0], pieces.at(-1)];
  const isTelling =
    first.length + last.length >= SHORTEST_PIECE.atAnEnd ||
    pieces.some(({ length }) => length >= SHORTEST_PIECE.within);
  return (
    pieces.length > 1 &&
    isTelling &&
    secrets.some(
      (secret) =>
        secret.startsWith(first) && secret.endsWith(last) && pieces.every((piece) => secret.includes(piece)),
    )
  );
}
