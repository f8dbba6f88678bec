import { expect, test } from "vitest";
import { changesMade, workDone } from "../../src/jobs/apply/steps.ts";
import type { Change } from "../../src/review/changes.ts";
import { Redactor } from "../../src/support/redact.ts";
import type { ApplyOutcome } from "../../src/terraform/apply/outcome.ts";
import { statesIn } from "../../src/terraform/state/state-file.ts";

function outcomeWith(inState: string[] | undefined, outcome: Partial<ApplyOutcome>): ApplyOutcome {
  return {
    exit: "failed",
    resources: [],
    cutShort: false,
    counts: { add: 0, change: 0, destroy: 0 },
    summarised: outcome.exit === "succeeded",
    instances: inState && new Map(inState.map((address) => [address, { tainted: false }])),
    errors: "",
    outputs: {},
    failedChecks: [],
    withheld: false,
    stalePlan: false,
    touchedNothing: false,
    secrets: [],
    ...outcome,
  };
}

function work(planned: Change[], inState: string[] | undefined, outcome: Partial<ApplyOutcome>) {
  const whole = outcomeWith(inState, outcome);
  const { steps, ...rest } = workDone(whole, planned, new Redactor().add(["secret-one", "secret-two"]));
  return { ...rest, steps: steps.map(({ status, address }) => `${status} ${address}`) };
}

const PLANNED: Change[] = [
  { address: "x.made", action: "create" },
  { address: "x.missing", action: "create" },
  { address: "x.gone", action: "destroy" },
  { address: "x.edited", action: "update" },
];

test("where the output is cut short, only the state settles a resource", () => {
  expect(work(PLANNED, ["x.made", "x.edited"], { exit: "lost", cutShort: true })).toMatchObject({
    steps: ["done x.made", "unknown x.missing", "done x.gone", "unknown x.edited"],
    counts: { add: 1, change: 0, destroy: 1 },
  });
  expect(work(PLANNED, undefined, { exit: "lost", cutShort: true })).toMatchObject({
    steps: PLANNED.map(({ address }) => `unknown ${address}`),
    counts: undefined,
  });
});

test("a failure that finished nothing has no counts", () => {
  const moved: Change = { address: "x.new", from: "x.old", action: "move" };
  expect(work([PLANNED[0]!, moved], ["x.old"], {})).toMatchObject({
    steps: ["not started x.made"],
    counts: undefined,
  });
});

test("an update that the engine dropped is not counted", () => {
  expect(work([PLANNED[3]!], ["x.edited"], { exit: "succeeded" })).toMatchObject({
    steps: [],
    counts: { change: 0 },
    unconfirmed: 0,
  });
});

test("a success of which the state shows nothing is not believed", () => {
  expect(work([PLANNED[1]!], [], { exit: "succeeded" })).toMatchObject({ unconfirmed: 1, counts: undefined });
});

test.each<Change["action"]>(["create", "replace", "destroy"])(
  "a success that is silent about a planned %s needs the state to show it",
  (action) => {
    const state = action === "replace" ? ["x.a"] : undefined;
    expect(work([{ address: "x.a", action }], state, { exit: "succeeded" })).toMatchObject({
      unconfirmed: 1,
    });
  },
);

test("a check block's failed read stays failed in a success", () => {
  const resources = [{ address: "data.x.a", action: "read", status: "failed" as const, seconds: 0 }];
  expect(work([], [], { exit: "succeeded", resources }).steps).toEqual(["failed data.x.a"]);
});

test.each([
  ["a deposed object", "x.a", { deposed: "00000001" }],
  [
    "an object with an escaped key",
    String.raw`x.a["a\u00a0b\U000e0001"]`,
    { index_key: "a\u00a0b\u{e0001}" },
  ],
])("%s that is still in the state is not destroyed", (_case, address, instance) => {
  const resources = [{ mode: "managed", type: "x", name: "a", instances: [instance] }];
  const { instances } = statesIn(JSON.stringify({ version: 4, serial: 1, lineage: "a", resources }))[0]!;
  const { steps } = work([{ address, action: "destroy" }], [], { exit: "lost", cutShort: true, instances });
  expect(steps).toEqual([`unknown ${address}`]);
});

test("instances with masked keys are told apart by number", () => {
  const masked: Change = { address: 'x.a["(sensitive)"]', action: "create" };
  const resources = [
    { address: 'x.a["secret-one"]', action: "create", status: "failed" as const, seconds: 0 },
  ];
  expect(work([masked, masked], [], { resources }).steps).toEqual([
    `failed ${masked.address}`,
    `not started ${masked.address}`,
  ]);
});

function recorded(planned: Change[], inState: string[] | undefined, outcome: Partial<ApplyOutcome>) {
  const [whole, redactor] = [outcomeWith(inState, outcome), new Redactor().add(["secret-one", "secret-two"])];
  return changesMade(whole, planned, workDone(whole, planned, redactor), redactor).map((change) =>
    [change.outcome ?? "done", change.action, change.from, change.address].filter(Boolean).join(" "),
  );
}

test("the audit log gets each planned action with what is known of its end", () => {
  const planned: Change[] = [
    { address: 'x.k["secret-one"]', action: "create" },
    { address: 'x.k["secret-two"]', action: "create" },
    { address: "x.new", from: 'x.old["secret-one"]', action: "update" },
    { address: "x.cut", action: "replace" },
    { address: "x.in", action: "import" },
  ];
  const resources = [
    { address: 'x.k["secret-one"]', action: "create", status: "done", seconds: 1 },
    { address: "x.new", action: "update", status: "failed", seconds: 1 },
    { address: "x.cut", action: "replace", status: "running", seconds: 1 },
  ] as const;
  expect(recorded(planned, ["x.new", "x.cut"], { resources })).toEqual([
    'done move x.old["(sensitive)"] x.new',
    "not started import x.in",
    'done create x.k["(sensitive)"]',
    'not started create x.k["(sensitive)"]',
    "failed update x.new",
    "unknown replace x.cut",
  ]);
  const ends = (outcome) => new Set(recorded(planned, undefined, outcome).map((line) => line.split(" ")[0]));
  expect(ends({ exit: "lost", cutShort: true })).toEqual(new Set(["unknown"]));
  expect(ends({ exit: "not started", touchedNothing: true })).toEqual(new Set(["not"]));
  const dropped: Change[] = [{ address: "x.same", action: "update" }];
  expect(recorded(dropped, ["x.same"], { exit: "succeeded" })).toEqual(["not started update x.same"]);
});
