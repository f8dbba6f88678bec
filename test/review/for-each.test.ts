import { expect, test } from "vitest";
import { familyOf } from "../../src/review/shifts/counted-blocks.ts";
import { withForEach, withoutBystanders } from "../../src/review/shifts/for-each.ts";
import { SourceFile } from "../../src/review/source/source-file.ts";

function rewrite(text, key: any = "string", address = "a_b.x") {
  const files = [SourceFile.parse("main.tf", text)!];
  const family = familyOf(files, address);
  if (typeof family === "string") return { text, obstacles: [family] };
  const result = withForEach(files, [{ family: withoutBystanders(files, family, address), key }]);
  return { text: result.files["main.tf"]!, obstacles: result.obstacles.map((obstacle) => obstacle.text) };
}
const block = (name, ...lines) =>
  `resource "a_b" "${name}" {\n${lines.map((line) => `  ${line}\n`).join("")}}\n`;
const USUAL = block("x", "count = length(var.l)", "name  = var.l[count.index]");

test.each(["\n", "\r\n"])("comments, strings and layout stay, with line ends %j", (end) => {
  const file = (count, item, gap) =>
    `\uFEFF# count = length(var.l), and a_b.x[0]
resource "a_b" "x" { // }
${count}
  /* var.l[count.index] */
  policy = <<-EOT
    var.l[count.index] "$\${var.l[count.index]}" é
    %{if ${item} != ""}\${${item}}%{endif}
  EOT

  name = "a_b.x[0] \\" \${lower(${item})}" # first
  id   = 1${gap}# second

  untidy="as it was"
}

resource   "a_b"   "other" { name="x" }`.replaceAll("\n", end);
  const before = file(
    "  count = length(var.l) # one each\n  zone  = 1",
    "var.l[count.index]",
    " ".repeat(42),
  );
  const after = file("  for_each = toset(var.l) # one each\n  zone     = 1", "each.value", " ".repeat(34));
  expect(rewrite(before)).toEqual({ text: after, obstacles: [] });
});

test.each([
  ['"${length(var.l)}"', '"${element(var.l, count.index)}"', "toset(var.l)", '"${each.value}"'],
  [
    "var.on ? length(local.l) : 0",
    "local.l[ count.index ]",
    "var.on ? toset(local.l) : toset([])",
    "each.value",
  ],
  [
    "(var.off ? 0 : length(var.c.l))",
    "var.c.l[count.index]",
    "var.off ? toset([]) : toset(var.c.l)",
    "each.value",
  ],
  ["length(var.set)", "tolist(var.set)[count.index]", "toset(tolist(var.set))", "each.value"],
  ['length(split(",", var.s))', 'split(",",var.s)[count.index]', 'toset(split(",", var.s))', "each.value"],
])("count = %s, read as %s", (count, read, forEach, value) => {
  expect(rewrite(block("x", `count = ${count}`, `name  = ${read}`))).toEqual({
    text: block("x", `for_each = ${forEach}`, `name     = ${value}`),
    obstacles: [],
  });
});

test.each([
  ["a_b.x[*].id", "[for item in var.l : a_b.x[item].id]"],
  ["a_b.x[*].tags[item].k", "[for entry in var.l : a_b.x[entry].tags[item].k]"],
  ["a_b.x.*.id[0]", "[for item in var.l : a_b.x[item].id][0]"],
  ["[for it in a_b.x : it.id]", "[for it in [for item in var.l : a_b.x[item]] : it.id]"],
  ["a_b.x[0].id", "a_b.x[var.l[0]].id"],
  ["a_b.x.1.id", "a_b.x[var.l[1]].id"],
  ["a_b.x[length(a_b.x) - 1].id", "a_b.x[var.l[length(a_b.x) - 1]].id"],
  ["[data.a_b.x[0], a_b.x-y[0], var.a_b.x[0]]", "[data.a_b.x[0], a_b.x-y[0], var.a_b.x[0]]"],
])("a reference elsewhere keeps its value: %s", (before, after) => {
  expect(rewrite(`${USUAL}output "o" { value = ${before} }\n`).text).toContain(`{ value = ${after} }`);
});

test("a reference to an optional block does not read a list that may be null", () => {
  const optional = block("x", "count = var.l == null ? 0 : length(var.l)", "name = var.l[count.index]");
  expect(rewrite(`${optional}output "o" { value = a_b.x[*].id }\n`).text).toContain(
    "[for item in (var.l == null ? [] : var.l) : a_b.x[item].id]",
  );
});

test("blocks over one list change together, and one that only shares its length does not", () => {
  const bystander = block("disk", "count = length(var.l)", 'name  = "disk-${count.index}"');
  const { text, obstacles } = rewrite(
    block(
      "x",
      "count = length(var.l)",
      "name  = var.l[count.index].name",
      "pass  = data.c_d.p[count.index].v",
    ) +
      'data "c_d" "p" { count = length(var.l) }\n' +
      block(
        "child",
        "count      = length(a_b.x)",
        "parent     = element(a_b.x.*.id, count.index)",
        "depends_on = [a_b.x[0], data.c_d.p]",
        "lifecycle { replace_triggered_by = [a_b.x[count.index].id] }",
      ) +
      bystander,
    ["name", "zone"],
  );
  const forEach = '{ for item in var.l : "${item.name}-${item.zone}" => item }';
  expect(obstacles).toEqual([]);
  expect(text).toBe(
    block("x", `for_each = ${forEach}`, "name     = each.value.name", "pass     = data.c_d.p[each.key].v") +
      `data "c_d" "p" { for_each = ${forEach} }\n` +
      block(
        "child",
        `for_each   = ${forEach}`,
        "parent     = a_b.x[each.key].id",
        "depends_on = [a_b.x, data.c_d.p]",
        "lifecycle { replace_triggered_by = [a_b.x[each.key].id] }",
      ) +
      bystander,
  );
});

test.each([
  [block("x", "count = 3"), "main.tf:1 has no count = length(LIST)"],
  [block("x", "count = length(var.l) * 2"), "main.tf:1 has no count = length(LIST)"],
  [USUAL + block("x"), "main.tf:5 declares a_b.x a second time"],
  [block("x", "count = length(var.l)", "zone = var.zones[count.index]"), "main.tf:3 uses count.index"],
  [
    USUAL + block("y", "count = length(var.l)", "a = a_b.x[count.index].id", "n = count.index"),
    "main.tf:8 uses",
  ],
  [`${USUAL}import {\n  to = a_b.x[0]\n}\n`, "main.tf:6 imports"],
  [
    USUAL + block("y", "lifecycle { replace_triggered_by = [a_b.x[0]] }"),
    "main.tf:6 names a_b.x by position",
  ],
])("what is not certain is named by its line: %#", (text, obstacle) => {
  expect(rewrite(text).obstacles).toEqual([expect.stringContaining(obstacle)]);
});
