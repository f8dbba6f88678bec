import { describe, expect, test } from "vitest";
import { afterApply, afterLostWorker } from "../../src/runs/after-apply.ts";
import { afterPlan } from "../../src/runs/after-plan.ts";
import { actorOf } from "../../src/runs/holds.ts";
import { FULL_PLAN, operationFor } from "../../src/runs/operations.ts";
import { HEAD, HOLD, stateWith, viewWith } from "./views.ts";

const RECORD = {
  repo: "infra",
  dir: "aws/dev",
  workspace: "default",
  promotedInputs: ["older", "held inputs"],
};
const PARTIAL = {
  targeted: { targets: ["a.b"] },
  replacing: { replace: ["a.b"] },
  destroying: { destroy: true },
  refreshing: { refreshOnly: true },
};

function applying({ branch = "main", options = {}, root = {}, state = {} }: any) {
  const operation = operationFor("plan", { ...FULL_PLAN, ...options });
  const apply = { id: "this", startedAt: 0, progress: { done: 0, steps: [], omitted: 0 } };
  const view: any = viewWith({ branch, run: { operation }, root: { status: "applying", apply, ...root } });
  const applier = { ...actorOf(view.run, view.root, 0), id: "this" };
  return { run: view.run, root: view.root, state: stateWith({ applying: applier, ...state }) };
}

function ended(setting, end = {}) {
  const { run, root, state } = applying(setting);
  const apply = {
    run,
    root,
    ending: "applied" as const,
    touchedNothing: false,
    stateIsUnsaved: false,
    now: 1,
    ...end,
  };
  return afterApply(setting.stateNow ?? state, RECORD, apply);
}

describe("after an apply", () => {
  test("a full plan of the default branch ends the hold and earns promotion", () => {
    const { state, record } = ended({ state: { branchHold: HOLD } });
    expect([state.branchHold, state.applying, state.applies]).toEqual([undefined, undefined, 1]);
    expect(record.promotedInputs).toContain("inputs");
  });

  test.each(Object.entries(PARTIAL))("a %s plan does neither", (_name, options) => {
    const { state, record } = ended({ options, state: { branchHold: HOLD } });
    expect(state.branchHold).toEqual(HOLD);
    expect(record.promotedInputs).not.toContain("inputs");
  });

  test.each([
    ["in full", {}, {}],
    ["in part", { targets: ["a.b"] }, {}],
    ["until it failed", {}, { ending: "apply failed" }],
  ])("a root that was destroyed %s is no longer promoted", (_how, options, end) => {
    expect(ended({ options: { destroy: true, ...options } }, end).record.promotedInputs).toEqual([]);
  });

  test("a refresh keeps a hold that it passed and a retirement, and has converge ask", () => {
    const options = { refreshOnly: true };
    const { state } = ended({
      branch: "mine",
      options,
      root: { takesOver: HOLD.id },
      state: { branchHold: HOLD, retired: HOLD },
    });
    expect(state).toMatchObject({ branchHold: HOLD, retired: HOLD, needsPerson: true });
    expect(state.matchesCommit).toBeUndefined();
  });

  test("a refresh is remembered until all of the code is applied", () => {
    const { editedBy } = ended({ options: { refreshOnly: true } }).state;
    expect(editedBy).toBeDefined();
    expect(ended({ options: PARTIAL.targeted, state: { editedBy } }).state.editedBy).toBe(editedBy);
    expect(ended({ state: { editedBy } }).state.editedBy).toBeUndefined();
  });

  test("a destroy that touched nothing leaves the promotion", () => {
    const end = { ending: "not applied", touchedNothing: true };
    expect(ended({ options: { destroy: true } }, end).record).toEqual(RECORD);
  });

  test("a branch holds the root even if its apply failed, unless it touched nothing", () => {
    const holdAfter = (end) =>
      ended({ branch: "feature" }, { ending: "apply failed", ...end }).state.branchHold;
    expect(holdAfter({})).toMatchObject({ branch: "feature", head: HEAD, user: "UDEV" });
    expect(holdAfter({ touchedNothing: true })).toBeUndefined();
  });

  test("a branch that was taken over loses its promotion", () => {
    const setting = { branch: "feature", root: { takesOver: HOLD.id }, state: { branchHold: HOLD } };
    const { displaced, record } = ended(setting);
    expect(displaced).toEqual(HOLD);
    expect(record.promotedInputs.toSorted()).toEqual(["inputs", "older"]);
  });

  test.each([
    ["the default branch", {}, HOLD],
    ["another branch", { branch: "feature" }, HOLD],
    ["a branch with its commit", { branch: "feature", root: { contains: [HOLD.head] } }, undefined],
    ["its holder's own branch", { branch: "held", user: "UDEV" }, undefined],
    ["a targeted plan", { options: PARTIAL.targeted }, undefined],
  ])(
    "whether %s undoes an unlocked branch's work",
    (_what, { user = HOLD.user, ...setting }: any, undone) => {
      const { displaced, record } = ended({ ...setting, state: { unlockedHold: { ...HOLD, user } } });
      expect(displaced).toEqual(undone);
      expect(record.promotedInputs.includes(HOLD.inputs)).toBe(!undone);
    },
  );

  test("a state that could not be saved is held for a person", () => {
    const { state } = ended({}, { ending: "apply failed", stateIsUnsaved: true });
    expect(state).toMatchObject({ interruption: { id: "this" }, needsPerson: true });
  });

  test("one that an admin had cleared changes no hold", () => {
    const stateNow = stateWith({ branchHold: HOLD });
    expect(ended({ stateNow })).toEqual({ state: { ...stateNow, applies: 1 }, record: RECORD });
  });

  test("a destroy whose worker is lost takes the credit for promotion away", () => {
    const creditAfter = (options) => {
      const { run, root, state } = applying({ options });
      return afterLostWorker(state, run, root, RECORD).record.promotedInputs;
    };
    expect([creditAfter({ destroy: true }), creditAfter({})]).toEqual([[], RECORD.promotedInputs]);
  });

  test("a lost worker's late word that nothing was touched gives the earlier hold back", () => {
    const setting = { branch: "feature", state: { branchHold: HOLD } };
    const { run, root, state } = applying(setting);
    const stateNow = afterLostWorker(state, run, root, RECORD).state;
    expect(stateNow).toMatchObject({
      branchHold: { branch: "feature" },
      applying: { id: "this" },
      needsPerson: true,
    });

    const after = ended({ ...setting, stateNow }, { ending: "not applied", touchedNothing: true }).state;
    expect([after.branchHold, after.interruption, after.needsPerson]).toEqual([HOLD, undefined, undefined]);
  });
});

describe("after a plan without changes", () => {
  function planned({ plan = {}, ...setting }: any) {
    const { run, root, state } = applying({
      ...setting,
      state: { applying: undefined, branchHold: HOLD, ...setting.state },
    });
    const { released, record } = afterPlan(state, RECORD, {
      run,
      root,
      plan: { ...root.plan, changed: false, ...plan },
      now: 1,
    });
    return { endsHold: released !== undefined, promotes: record.promotedInputs.includes("inputs") };
  }

  test("the default branch ends the hold, and any branch earns promotion", () => {
    expect(planned({})).toEqual({ endsHold: true, promotes: true });
    expect(planned({ branch: "feature" })).toEqual({ endsHold: false, promotes: true });
  });

  test.each([
    ...Object.entries(PARTIAL).map(([name, options]) => [`it is a ${name} plan`, { options }]),
    ["it used mock outputs", { plan: { usesMockOutputs: true } }],
    ["an apply ran meanwhile", { state: { applies: 2 } }],
    ["an apply is running", { state: { applying: HOLD } }],
  ])("nothing follows if %s", (_why, setting) => {
    expect(planned(setting)).toEqual({ endsHold: false, promotes: false });
  });
});
