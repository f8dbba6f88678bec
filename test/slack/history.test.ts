import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { noticeLostWorker } from "../../src/jobs/apply/record.ts";
import { changeToken } from "../../src/runs/plan.ts";
import { history } from "../../src/slack/listeners/history.ts";
import { audit, auditLines } from "../../src/store/audit.ts";
import { historyOfAddress } from "../../src/store/history-search.ts";
import { indexes } from "../../src/store/keys.ts";
import { saveDetail } from "../../src/store/plans.ts";
import { changeRoot, readRun, saveRun } from "../../src/store/runs.ts";
import { readState, saveRecord, saveState } from "../../src/store/states.ts";
import { Transaction } from "../../src/store/transaction.ts";
import { Redactor } from "../../src/support/redact.ts";
import { viewWith } from "../runs/views.ts";
import { CHANNEL, slackRoles } from "../support/slack-role.ts";

let world: Awaited<ReturnType<typeof slackRoles>>;
beforeAll(async () => {
  world = await slackRoles({ slack: { channels: { [CHANNEL]: {}, COTHER: {} } } });
  await world.start();
});
afterAll(() => world[Symbol.asyncDispose]());

const ask = (text, channel = CHANNEL) =>
  world.replyAfter("UDEV", () => world.slack.command("UDEV", channel, `history ${text}`));
/** The lines of the changes, newest first. */
const changesOf = async (text) =>
  (await ask(`infra ${text}`)).split("\n").flatMap((line) => (line.startsWith("   ") ? line.trim() : []));

let runs = 0;
/** Each change is "ACTION ADDRESS" or "move FROM TO". */
function applied(dir, changes, more = {}) {
  const read = (text) => {
    const [action, first, second] = text.split(" ");
    return second ? { action, from: first, address: second } : { action, address: first };
  };
  const list = changes.map((change) => (typeof change === "string" ? read(change) : change));
  const entry = { event: "applied", repo: "infra", dir, workspace: "default", run: `r${runs++}` };
  return world.store.transact((tx) => audit(tx, { ...entry, changes: list, ...more }));
}
async function inTurn(dir, ...applies) {
  for (const changes of applies) await applied(dir, [changes].flat());
}

test("a chain of moves is followed both ways, from the object's creation to its end", async () => {
  await applied("elsewhere", ["update x.b"]);
  await applied("chain", ["update x.c"], { repo: "another" });
  await inTurn("chain", "create x.a", "destroy x.a", "create x.a", "move x.a x.b", "update x.b");
  await inTurn("chain", "move x.b module.m.x.c", "destroy module.m.x.c", "create module.m.x.c");
  const life = [
    "destroyed module.m.x.c",
    "moved x.b to module.m.x.c",
    "updated x.b",
    "moved x.a to x.b",
    "created x.a",
  ];
  expect(await changesOf("chain --address x.b")).toEqual(life);
  expect(await changesOf("chain --address x.a")).toEqual([...life, "destroyed x.a", "created x.a"]);
  expect(await changesOf("--address module.m")).toEqual(["created module.m.x.c", ...life]);
  expect(await changesOf("--address *.x.c")).toEqual(["created module.m.x.c", ...life]);
});

test("an object that takes an old address is kept apart from the one that left it", async () => {
  await inTurn("reuse", "create x.a", ["create x.a", "move x.a x.b"], "update x.a", "replace x.b");
  expect(await changesOf("reuse --address x.b")).toEqual(["replaced x.b", "moved x.a to x.b", "created x.a"]);
  const earlier = " (an earlier object at this address, which went to x.b)";
  expect(await changesOf("reuse --address x.a")).toEqual([
    "updated x.a",
    "created x.a",
    `moved x.a to x.b${earlier}`,
    `created x.a${earlier}`,
  ]);
  await inTurn("shift", "create x.n[1]", "create x.n[2]", ["move x.n[2] x.n[1]", "move x.n[1] x.n[0]"]);
  expect(await changesOf("shift --address x.n[0]")).toEqual(["moved x.n[1] to x.n[0]", "created x.n[1]"]);
});

test.each([
  `x.k["a"]`,
  `'x.k["a"]'`,
  "x.k[“a”]",
  "x.k['a']",
  "x.k[a]",
  String.raw`x.k[\"a\"]`,
  '`x.k["a"]`,',
])("%s is one instance", async (typed) => {
  const dir = `keys${runs}`;
  await applied(dir, ['create x.k["a"]', 'create x.k["ab"]', "create x.kk"]);
  expect(await changesOf(`${dir} —address ${typed}`)).toEqual(['created x.k["a"]']);
  expect(await changesOf(`${dir} --address=x.k`)).toEqual(['created x.k["a"]', 'created x.k["ab"]']);
});

test("a masked key may be any instance, whatever is guessed", async () => {
  await applied("masked", ['create x.m["(sensitive)"]']);
  expect(await changesOf("masked --address x.m[guess]")).toEqual([
    'created x.m["(sensitive)"] (its key is not kept, so it may be another instance)',
  ]);
});

test("only what is known is told as done, and a late result replaces an unknown one", async () => {
  const ended = (...outcomes) =>
    outcomes.map((outcome, at) => ({ action: "create", address: `x.p${at}`, outcome }));
  await applied("late", ended("unknown", "unknown", "unknown"), { event: "interrupted", run: "lost" });
  expect(await changesOf("late --address x.p2")).toEqual(["was to create x.p2 (outcome unknown)"]);
  await applied("late", ended(undefined, "failed", "not started"), { event: "apply failed", run: "lost" });
  expect(await changesOf("late --address x.*")).toEqual(["created x.p0", "failed to create x.p1"]);
  expect(await ask("infra late --address x.p2")).toContain("No change to x.p2 in infra late is on record.");
});

test("an apply whose worker is lost lists its whole plan as unknown", async () => {
  const apply = { id: "a", startedAt: 0, missingSince: 0, progress: { done: 0, steps: [], omitted: 0 } };
  await world.seed("gone", 1, { status: "applying", apply });
  const changes = [{ action: "update", from: "x.a", address: "x.b" }];
  const detail = { diff: "", changes, outputs: [], digests: {}, findings: [], moves: [], checks: [] };
  await saveDetail(world.store, viewWith().root.plan.id, detail, 60_000);
  await noticeLostWorker(world, { run: "gone", index: 0 });
  expect(await changesOf("gone --address x.a")).toEqual([
    "was to move x.a to x.b (outcome unknown)",
    "was to update x.b (outcome unknown)",
  ]);
});

test("a secret that one root's plan finds in the reason is masked in the history of the others", async () => {
  const apply = { id: "a", startedAt: 0, missingSince: 0, progress: { done: 0, steps: [], omitted: 0 } };
  await world.seed("both", 2, { status: "applying", apply });
  await world.store.transact(async (tx) => {
    const run = await readRun(tx, "both");
    saveRun(tx, { ...run, request: { ...run.request, reason: "rotate hunter2-hunter2" } });
  });
  const why = { reason: "rotate (sensitive)", commits: [], commitCount: 0, authors: [], sinceApply: false };
  await changeRoot(world.store, { run: "both", index: 0 }, (root) => ({
    ...root,
    plan: { ...root.plan, id: "another", why },
  }));
  await noticeLostWorker(world, { run: "both", index: 1 });
  expect(await ask("infra both/1")).toContain("why: rotate (sensitive)");
});

test("entries of an earlier release are searched, and what they lack is said", async () => {
  const dir = 'old",dir';
  for (const [at, created] of [
    ["2020-01-01", ["x.a"]],
    ["2020-03-01", []],
  ]) {
    const entry = { at: `${at}T00:00:00.000Z`, created, event: "applied", repo: "infra", dir, run: at };
    await world.store.redis.xadd(
      indexes.audit,
      "*",
      "entry",
      JSON.stringify({ ...entry, workspace: "default" }),
    );
  }
  await applied(dir, ["move x.a x.b"]);
  expect(await changesOf("old* --address x.b")).toEqual(["moved x.a to x.b", "created x.a"]);
  expect(await ask("infra old* --address x.z")).toMatch(
    /2 applies, the latest of .*2020-03-01.* recorded no addresses/,
  );
  expect(await ask("infra old* --address x.b --since 2 days ago")).not.toMatch(/no addresses|created/);
  expect((await ask("infra old* --since Feb 1 2020")).match(/ applied/g)).toHaveLength(2);
});

test("a long history is cut at its old end, over several pages of the log", async () => {
  await inTurn("long", "create x.first", "move x.first x.busy");
  await world.store.transact((tx) => {
    const entry = { event: "applied", repo: "infra", dir: "long", workspace: "default" };
    for (let n = 0; n < 2100; n++)
      audit(tx, { ...entry, run: `long${n}`, changes: [{ action: "update", address: "x.busy" }] });
  });
  for (const address of ["x.busy", "x.first"])
    expect(await ask(`infra long --address ${address}`)).toMatch(/^.*\n.*long2099[^]*older changes too/);
  expect(await ask("infra long --since 1h")).toContain("and 2062 more");
});

test("an object is found behind the many updates of a later one at its address", async () => {
  await inTurn("behind", "move x.old x.new", "update x.new", "destroy x.new", "create x.new");
  await inTurn("behind", ...Array.from({ length: 50 }, () => "update x.new"));
  expect(await changesOf("behind --address x.old")).toEqual([
    "destroyed x.new",
    "updated x.new",
    "moved x.old to x.new",
  ]);
});

test("updates that are too old to show stay in Redis, unless they are an earlier object's", async () => {
  const updates = (dir, count) =>
    world.store.transact((tx) => {
      const entry = { event: "applied", repo: "worn", dir, workspace: "default" };
      for (let n = 0; n < count; n++)
        audit(tx, { ...entry, changes: [{ action: n % 2 ? "update" : "replace", address: "w.new" }] });
    });
  const scope = { repo: "worn", covers: () => true, stateOf: () => "one" };
  const search = async () => {
    const { applies } = await historyOfAddress(world.store, scope, { address: "w.old", most: 5 });
    return applies.map(({ entry, changes }) => `${entry.dir} ${changes[0]!.action}`);
  };
  await applied("now", ["move w.old w.new"], { repo: "worn" });
  await updates("now", 2);
  // Its state is another root's too.
  await applied("before", ["destroy w.new"], { repo: "worn" });
  await updates("now", 3000);

  using sifted = vi.spyOn(world.store.redis, "eval");
  expect(await search()).toEqual(["before destroy", "now update", "now replace", "now move"]);
  const pages = await Promise.all(sifted.mock.results.map(({ value }) => value));
  expect(pages.flatMap(([, rows]) => JSON.parse(rows)).length).toBeLessThan(1100);
});

test("a large plan is kept small, whole, and exported whole", async () => {
  const created = Array.from(
    { length: 10_000 },
    (_, n) => `module.zone["eu"].aws_route53_record.r["host-${n}"]`,
  );
  const bytesOfLast = async () =>
    (await world.store.redis.xrevrange(indexes.audit, "+", "-", "COUNT", 1)).join().length;
  await applied(
    "large",
    created.map((address) => `create ${address}`),
    { created },
  );
  expect(await bytesOfLast()).toBeLessThan(60_000);
  expect(await changesOf('large --address module.zone.aws_route53_record.r["host-9999"]')).toEqual([
    `created ${created.at(-1)}`,
  ]);
  let last = "";
  for await (const line of auditLines(world.store.redis)) last = line;
  expect(JSON.parse(last)).toMatchObject({ dir: "large", created, changes: { length: 10_000 } });

  await applied(
    "huge",
    created.map(() => `update x.h["${randomBytes(32).toString("hex")}"]`),
  );
  expect(await bytesOfLast()).toBeLessThan(1000);
  expect(await changesOf("huge --address x.h[abc]")).toEqual([
    "updated x.h[*] (its key is not kept, so it may be another instance)",
  ]);
});

test.each([
  ["infra --address", "--address needs a value"],
  ["infra --address a.b --address a.c", "one address at a time"],
  ['infra --address a.b["x', "is not an address or a glob"],
  ["infra --address data.a.b", "not a managed resource"],
  ["infra --address *a*a*a*a*b", "up to 4 stars"],
  ["infra --address web", "write --address *web*"],
  ["infra larg --address x.a", "No root is known at larg. Did you mean large?"],
  ["infra aws_instance.web", "For a resource, write --address aws_instance.web"],
  ["infra chain x.a", "write --address before it"],
  ["infra --since tomorrow", "is still to come"],
  ["infra --since 3/4/2020", "day or the month first"],
])("history %s says what is wrong", async (text, answer) => {
  expect(await ask(text)).toContain(answer);
});

test("another channel learns nothing", async () => {
  expect(await ask("infra --address x.a", "COTHER")).toContain("may not be used in this channel");
});

test("a folder that moved keeps its history, since it keeps its state", async () => {
  await world.store.transact(async (tx) => {
    for (const [dir, key, lineage] of [
      ["was", "s3:a", "one"],
      ["renamed", "s3:a", "one"],
      ["migrated", "s3:b", "one"],
      ["stranger", "s3:c", "two"],
    ]) {
      saveState(tx, { ...(await readState(tx, { key, label: key })), lineage });
      saveRecord(tx, { repo: "infra", dir, workspace: "default", stateKey: key, promotedInputs: [] });
    }
  });
  await applied("was", ["create y.a"]);
  await applied("was", ["update y.a"], { workspace: "staging" });
  await applied("stranger", ["destroy y.a"]);
  await applied("renamed", ["move y.a y.b"]);
  await applied("migrated", ["update y.b"]);
  const life = ["updated y.b", "moved y.a to y.b", "created y.a"];
  for (const dir of ["migrated", "renamed", ""])
    expect(await changesOf(`${dir} --address y.b`)).toEqual(life);
  for (const flags of ["--address y.b", "", "--since 1h"]) {
    const answer = await ask(`infra migrated ${flags}`);
    expect(answer).toContain("This includes renamed, was, whose state has the same address or lineage.");
    expect(answer).not.toMatch(/stranger|staging/);
  }
});

test("a renamed repository keeps its history, and one that takes its old name has none of it", async () => {
  const write = (id, name, change) => {
    const tx = new Transaction(world.store.redis, new Map([[id, name]]));
    const changes = [{ action: change, address: "z.a" }];
    audit(tx, { event: "applied", repo: id, dir: "named", workspace: "default", run: change, changes });
    return tx.commit();
  };
  await write("infra", "infra", "create");
  await write("infra", "platform", "update");
  await write("infra-2", "infra", "destroy");
  expect(await changesOf("--address z.a")).toEqual(["updated z.a", "created z.a"]);
});

test("an apply that turns out never to have begun leaves no change behind", async () => {
  const ended = (outcome) => [{ action: "destroy", address: "x.q", outcome }];
  await applied("unbegun", ended("unknown"), { event: "interrupted", run: "unbegun" });
  await applied("unbegun", ended("not started"), { event: "not applied", run: "unbegun" });
  expect(await changesOf("unbegun --address x.q")).toEqual([]);
});

test("Break glass is not told as an ordinary approval", async () => {
  await applied("glass", ["update x.g"], {
    approvers: ["UDEV"],
    brokeGlass: "UDEV",
    passedRules: [{ rule: "databases", approvers: ["UANN"] }],
    passedFreezes: [{ scope: "infra", by: "UANN", reason: "launch" }],
  });
  expect(await ask("infra glass --address x.g")).toContain(
    "Break glass by <@UDEV>, which passed the approval rule databases, the freeze of infra by <@UANN>",
  );

  const apply = { id: "a", startedAt: 0, missingSince: 0, progress: { done: 0, steps: [], omitted: 0 } };
  const change = changeToken(viewWith().root.plan);
  const approvals = [
    { by: "UANN", how: "button", change },
    { by: "UBOB", how: "break-glass", change },
  ];
  await world.seed("alone", 1, { status: "applying", apply, approvals });
  await noticeLostWorker(world, { run: "alone", index: 0 });
  expect(await ask("infra alone/0")).toContain("· approved by <@UANN> · Break glass by <@UBOB> ·");
});

test("a secret is masked before a reason is cut or escaped, and a reason is no markup", async () => {
  const secret = "pa&ss<word>-0123456789";
  const slack = { store: world.store, redactor: new Redactor().add([secret]) };
  await applied("secret", ["update x.s"], { requestReason: `${"x".repeat(184)} ${secret}` });
  await world.store.transact((tx) =>
    audit(tx, { event: "locked", repo: "infra", dir: "secret", reason: `*urgent* ${secret}` }),
  );
  const answer = async (more) =>
    JSON.stringify(await history(slack, world.config.repos.infra, { dir: "secret", ...more }));
  for (const more of [{}, { since: 0 }, { address: "x.s" }]) expect(await answer(more)).not.toContain("pa&");
  expect(await answer({})).toContain("`*urgent*` (sensitive)");
});

test("among an apply's many changes, what was destroyed comes first", async () => {
  await applied(
    "many",
    "a b c d e"
      .split(" ")
      .map((name) => `update x.${name}`)
      .concat("replace x.y", "destroy x.z"),
  );
  expect(await changesOf("many --address x.*")).toEqual([
    "replaced x.y",
    "destroyed x.z",
    "updated x.a",
    "updated x.b",
    "… and 3 more",
  ]);
});
