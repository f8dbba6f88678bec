import fc from "fast-check";
import { expect, test } from "vitest";
import { askParser } from "../../src/discovery/parser-process.ts";
import { parsePlainHcl } from "../../src/discovery/plain-hcl.ts";
import { fullParts, plainParts } from "../../src/discovery/syntax.ts";

const PLAIN = [
  'resource "b" "z" {}\nresource b "a" { x = 1 }\nresource "b" "a" {\n  inner {\n  }\n  # note\n}\n',
  'a = [1, -2.5, true, null, "é\\n\\"", [], {},\n] // end\nb = /* here */ var.x[0].y[*].z',
  'a = { b = 1, "c.d" : 2\n  (var.e) = 3\n  f.g = 4\n  "h${i}" = 5 }\n',
  'a = "${var.x}"\nb = "x${var.y}$z%"\nc = "x${a ? "b" : c}"\nd = "${[1]}"\ne = "x${"y${z}"}${1}"\n',
  "a = b ? c : d\nb = !c && -d > (e +\n f)\nc = provider::x::y(\n  z...\n)\nd = x.*.id\n",
  'a = [for k, v in x : v if k != ""]\nb = {\n  for v in x :\n  v => v...\n}\n',
  'a = <<EOF\n  x ${y} \\n "q"\nEOF\nb = <<-EOF\n    x\n\n      ${y} z\n  EOF\nc = <<-E\n  x\n${y}\nE\n',
  'a = "$${x} $${${y}} %${z} $$b"\nb = { f(x) = 1, a[b.c].d = 2 }\n',
];

const TEMPLATES = [
  'a\nb $c $${d} ${x}\n${"é\\n"}${""}${"${y}"}${"a$${b}%${1.50}"}${null}${true}',
  '${a.b[0]["c"][x].d.e}${f(x)[0].b}${a["x${y}"]}${(a).b}${-1}${!a}',
  "${a == b && c != d || e && f && g ? p::q::r(x, [y]...) : null}",
  '${{ a = 1, "b" = x, (c) = 2, d.e = 1\n  "f${g}" : 3 # note\n  a = 5 }}',
  "${[for k, v in f(x) : g(v) if h(k)]}${{ for k in x : f(k) => g(k)... }}",
];

/** A text with a few characters cut, added or both. */
function edited(texts: string[]) {
  const inserted = fc.constantFrom("", ...'\n "\\{}[]().,:=?$%~#*-!<1ae'.split(""), "${", "/*", "for ");
  return fc
    .tuple(fc.constantFrom(...texts), fc.nat(), fc.nat(2), inserted)
    .map(([text, place, cut, added]) => {
      const at = place % text.length;
      return text.slice(0, at) + added + text.slice(at + cut);
    });
}

/** As text, so that the order of keys counts too. */
const plainly = (text: string) => JSON.stringify({ value: parsePlainHcl(text) });
const fully = async (text: string) => JSON.stringify(await askParser("parse", text));

test.each(PLAIN)("reads %j as HashiCorp's parser does", async (text) => {
  for (const form of [text, text.replaceAll("\n", "\r\n")]) expect(plainly(form)).toBe(await fully(form));
});

test.each(["a = <<-E\n  \u0301x\n  E\n", "a = <<E\nx\nE\ufeff\n", 'a = "x${0.0000001}"\n'])(
  "leaves %j, which it would read otherwise, to that parser",
  (text) => expect(parsePlainHcl(text)).toBeUndefined(),
);

test("after any small edit, it still agrees or leaves the file to that parser", async () => {
  await fc.assert(
    fc.asyncProperty(edited(PLAIN), async (text) => {
      fc.pre(parsePlainHcl(text) !== undefined);
      expect(plainly(text)).toBe(await fully(text));
    }),
    { numRuns: 600, seed: 1 },
  );
});

test("gives a template the tree that HashiCorp's parser does, or leaves it to that parser", async () => {
  for (const text of TEMPLATES) expect(await fullParts(text)).toMatchObject(plainParts(text) ?? "a tree");
  await fc.assert(
    fc.asyncProperty(edited(TEMPLATES), async (text) => {
      const parts = plainParts(text);
      fc.pre(parts !== undefined);
      expect(await fullParts(text)).toMatchObject(parts);
    }),
    { numRuns: 300, seed: 1 },
  );
});
