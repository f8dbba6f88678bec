import fc from "fast-check";
import { expect, test } from "vitest";
import { created, destroyed, entry, reviewOf } from "./plans.ts";
import { applied, ofKind } from "./workspace.ts";

const SEED = 20_240_607;

/** Where the proposed blocks would put the object at `address`. */
function destination(moves, address) {
  // A block with a key at either end moves one instance; any other moves them all.
  const covers = ({ from, to }) =>
    address === from ||
    address.startsWith(`${from}.`) ||
    (!to.endsWith("]") && address.startsWith(`${from}[`));
  const move = moves.find(covers);
  return move && move.to + address.slice(move.from.length);
}

const place = fc
  .tuple(
    fc.constantFrom("", "module.a.", "module.b.", 'module.c["x"].', "module.c[0].", "module.a.module.b."),
    fc.constantFrom("p", "q", "r"),
    fc.constantFrom("", "", "[0]", "[1]", '["k"]'),
  )
  .map(([module, name, key]) => `${module}aws_sqs_queue.${name}${key}`);

test("objects that come, go, move and change are only ever moved to themselves", () => {
  const object = fc.record({
    from: fc.option(place),
    to: fc.option(place),
    delay: fc.nat(1),
    edited: fc.boolean(),
  });
  let found = 0;
  fc.assert(
    fc.property(fc.array(object, { minLength: 2, maxLength: 10 }), (drawn) => {
      // Neighbours share a name, in different regions.
      const objects = drawn.map((each, n) => ({ ...each, name: `q${n >> 1}`, region: `r${n % 2}` }));
      const [before, after] = ["from", "to"].map(
        (side) => new Map(objects.filter((each) => each[side]).map((each) => [each[side], each])),
      );
      const old = ({ name, region, delay }) => ({ id: `https://${region}/${name}`, name, region, delay });
      const now = ({ name, region, delay, edited }) => ({ name, region, delay: delay + Number(edited) });
      const entries = [...new Set([...before.keys(), ...after.keys()])].map((address) => {
        const [was, is] = [before.get(address), after.get(address)];
        if (was && is)
          return entry(address, was === is ? ["update"] : ["delete", "create"], {
            before: old(was),
            after: now(is),
          });
        return was ? destroyed(address, old(was)) : created(address, now(is));
      });

      const { moves } = reviewOf(entries);
      for (const [address, each] of before) {
        const to = destination(moves, address);
        if (!to) continue;
        found++;
        expect(after.get(to)).toBe(each);
        expect([before.has(to), after.has(address)]).toEqual([false, false]);
      }
    }),
    { seed: SEED, numRuns: 600 },
  );
  expect(found).toBeGreaterThan(500);
});

test.each(["terraform", "tofu"])(
  "with %s, random renames and list edits never give a wrong block",
  async (engine) => {
    const list = fc.shuffledSubarray(["a", "b", "c", "d", "e", "f"], { minLength: 1 });
    const edit = fc.constantFrom("list", "list", "rename", "for_each", "module");
    const cases = fc.sample(fc.record({ before: list, after: list, edit }), { seed: SEED, numRuns: 30 });
    const item = (n, value) => `triggers_replace = "${n}-\${${value}}"`;
    const counted = (name, n, items) =>
      `resource "terraform_data" "${name}" {\ncount = ${items.length}\n${item(n, `${JSON.stringify(items)}[count.index]`)}\n}\n`;
    const keyed = (n, items) =>
      `resource "terraform_data" "r${n}" {\nfor_each = toset(${JSON.stringify(items.map((each) => `${n}-${each}`))})\ntriggers_replace = each.key\n}\n`;
    const edits = {
      list: (n, items) => counted(`r${n}`, n, items),
      rename: (n, items) => counted(`s${n}`, n, items),
      for_each: keyed,
      module: (n) => `module "m${n}" { source = "./m${n}" }\n`,
    };
    const root = await applied(engine, {
      "main.tf": cases.map(({ before }, n) => counted(`r${n}`, n, before)).join(""),
    });
    const review = await root.review({
      ...Object.fromEntries(cases.map(({ after }, n) => [`m${n}/main.tf`, counted("inner", n, after)])),
      "main.tf": cases.map(({ after, edit }, n) => edits[edit](n, after)).join(""),
    });

    const shifted = cases.map(
      ({ before, after, edit }) =>
        edit === "list" && before.some((each, at) => ![-1, at].includes(after.indexOf(each))),
    );
    expect(ofKind(review, "index-shift")).toHaveLength(shifted.filter(Boolean).length);

    const fixed = await root.review({
      "main.tf": cases.map(({ after, edit }, n) => edits[shifted[n] ? "for_each" : edit](n, after)).join(""),
      "moved.tf": review.findings.map(({ fix }) => fix).join("\n"),
    });
    // Only items that left their list are destroyed, and no moved object needs any change.
    const dropped = cases.flatMap(({ before, after }) => before.filter((each) => !after.includes(each)));
    expect(fixed.counts).toMatchObject({ destroy: dropped.length, change: 0 });
    expect(fixed.changes.filter(({ from, action }) => from && action === "replace")).toEqual([]);
    expect(fixed.counts.move).toBeGreaterThan(30);
  },
);
