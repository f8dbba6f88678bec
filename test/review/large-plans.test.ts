import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson } from "../../src/support/json.ts";
import { readSkeleton } from "../../src/support/large-json.ts";
import { Redactor } from "../../src/support/redact.ts";
import { documentsIn } from "../../src/terraform/outputs.ts";
import { readPlanOutput } from "../../src/terraform/plan-output.ts";
import { readPlanText } from "../../src/terraform/plan-text.ts";

function skeletonOf(whole: string, size: number) {
  const bytes = Buffer.from(whole);
  const starts = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) => index * size);
  return readSkeleton(Readable.from(starts.map((start) => bytes.subarray(start, start + size))));
}

test("JSON that is read in chunks is what it would be if read whole", async () => {
  const unit = fc.constantFrom("a", "0", '"', "\\", "\n", "\0", "é", "😀", "x".repeat(70));
  const string = fc.string({ unit, maxLength: 12 });
  const json = fc.dictionary(string, fc.oneof(string, fc.array(string), fc.jsonValue({ maxDepth: 1 })));
  await fc.assert(
    fc.asyncProperty(json, fc.integer({ min: 1, max: 300 }), async (value, size) => {
      const whole = `[12345678901234567890, ${JSON.stringify(value)}]`;
      const skeleton = await skeletonOf(whole, size);
      expect(JSON.stringify(skeleton.parse(skeleton.text))).toBe(JSON.stringify(parseJson(whole)));
    }),
    { numRuns: 300, seed: 1 },
  );
});

test("long values are not in the skeleton, even after a hook's lone quote", async () => {
  const state = { input: "v".repeat(5000), output: "v".repeat(5000) };
  const skeleton = await skeletonOf(`a 3" disk\n${JSON.stringify(state, null, 2)}\n`, 1000);
  expect(skeleton.text.length).toBeLessThan(100);
  expect([...documentsIn(skeleton.text, skeleton.parse)]).toEqual([state]);
});

test("a hook's lone quote on the line of a document changes none of its values", async () => {
  const plan = { format_version: "1.2", policy: `{"Sid":"${"v".repeat(200)}`, ports: Array(70).fill(1) };
  for (const size of [1, 2, 11, 1000]) {
    const skeleton = await skeletonOf(`a 3" disk${JSON.stringify(plan)}\n"`, size);
    expect([...documentsIn(skeleton.text, skeleton.parse)]).toEqual([plan]);
    expect(skeleton.text).toMatch(/^a 3" disk\{.*\n"$/);
  }
});

const block = (name: string, lines: string) =>
  `\n\n  # terraform_data.${name} will be created\n  + resource "terraform_data" "${name}" {\n      + input = <<-EOT${lines}\n        EOT\n    }`;
const FILLER = "\n            é some text".repeat(12_000);

test("a secret is masked wherever the diff is cut, and names are spared only where they are names", async () => {
  const redactor = new Redactor()
    .add(["one two six ten", "database"])
    .child()
    .add(['{"pin":4471}'])
    .spare(["terraform_data.database"]);
  const tail = "\n            one\n            two six\n            ten\n            terraform_data.database";
  const rest = `${FILLER}\n            pin = 4471${block("database", "")}${FILLER}`;
  const start = block("large", FILLER);
  const opened = start.slice(0, start.lastIndexOf("\n        EOT"));
  const whole = `${opened}${tail}${rest.replace("4471", "4471\n        EOT")}`;
  const expected = redactor.scrub(whole);
  expect(expected).not.toMatch(/two|4471| {12}terraform_data\.database/);
  expect(expected).toContain("# terraform_data.database will");
  const cuts = new Set();
  for (let cut = opened.length; cut < opened.length + tail.length; cut += 7) {
    const pieces = [];
    const end = opened.length + tail.length + 1000;
    const chunks = [whole.slice(0, cut), whole.slice(cut, end), whole.slice(end)];
    for await (const piece of redactor.scrubInPieces(chunks)) pieces.push(piece);
    expect(pieces.join("") === expected).toBe(true);
    cuts.add(
      pieces.some(
        (piece) => piece.startsWith("\n            (sensitive)") || piece.startsWith("(sensitive)"),
      ),
    );
  }
  // It was cut beside the secret, and left whole within it.
  expect(cuts).toEqual(new Set([true, false]));
});

test("a long output gives the same diff, counts and warnings from its outline", async ({
  onTestFinished,
}) => {
  const dir = mkdtempSync(join(tmpdir(), "tfchat-output-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const stdout = [
    "terraform_data.a: Refreshing state...\n\nTerraform will perform the following actions:",
    ...["a", "b", "c", "d"].map((name) => block(name, FILLER)),
    "\n\nPlan: 4 to add, 0 to change, 0 to destroy.\n\nChanges to Outputs:",
    `\n  + all = "${"x".repeat(300_000)}"`,
    '\n\nWarning: Odd\n\n  on main.tf line 1, in check "up":\n\n──────────────\n\nSaved the plan to: tfplan\n',
  ].join("");
  writeFileSync(join(dir, "stdout"), stdout);
  const { outline, expand } = await readPlanOutput(join(dir, "stdout"));
  expect(outline.length).toBeLessThan(1000);
  const { wholeText, ...read } = readPlanText(outline, true, expand);
  expect({ ...read, text: await text(wholeText!()) }).toEqual(readPlanText(stdout, true));
  expect(read).toMatchObject({ warnsOfChecks: true, counts: { add: 4 } });
});
