import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { nanoid } from "nanoid";
import type { CheckResult } from "../../checks/result.ts";
import { codeChecks, policyChecks } from "../../checks/run-checks.ts";
import { showSteps } from "../../checks/steps/outcomes.ts";
import { runSteps } from "../../checks/steps/run-steps.ts";
import { marksOf } from "../../config/rule-marks.ts";
import type { Steps } from "../../config/steps.ts";
import { maskReview } from "../../review/mask.ts";
import { objectsAfter } from "../../review/objects.ts";
import { describeUnmatched } from "../../review/unmatched.ts";
import { matchRules } from "../../runs/approval-rules.ts";
import { otherEngine, TITLES, whyEngineIsRefused } from "../../runs/engines.ts";
import { liveApply } from "../../runs/holds.ts";
import { operationOf } from "../../runs/operations.ts";
import type { Plan, PlanDetail } from "../../runs/plan.ts";
import { retirementOf, sparesRetired } from "../../runs/retirement.ts";
import type { PlannedRoot, RunRoot } from "../../runs/root.ts";
import { onDefaultBranch } from "../../runs/run.ts";
import { isSameRoot, type Sighting } from "../../runs/state-identity.ts";
import type { Actor, StateRecord } from "../../runs/state.ts";
import { scrubDetail, summarise, UNCHANGED } from "../../runs/summary.ts";
import { discardPlan, saveBundle, saveDetail, saveObjects } from "../../store/plans.ts";
import { stateAt } from "../../store/state-addresses.ts";
import { readRecord, stateOfRoot } from "../../store/states.ts";
import { allOf } from "../../support/all-of.ts";
import { Refusal } from "../../support/errors.ts";
import { HOUR_MS } from "../../support/time.ts";
import { inputsOf } from "../../discovery/inputs.ts";
import { unusedVarFilesOf } from "../../discovery/var-files.ts";
import { asPriorState } from "../../terraform/state/prior-state.ts";
import { checkJob, intentOf, stepSubject, withRoot, type OpenRoot, type RootWork } from "../open-root.ts";
import { guardOrphanPlan } from "../orphans/guard-plan.ts";
import type { WorkerServices } from "../services.ts";
import { mayHideNewAddress } from "./address-facts.ts";
import { readCodeChange, summariseCodeChange } from "./code-change.ts";
import { addFoundOrder } from "./found-order.ts";
import { BY_ADDRESS_ALONE, identifyState, locateOnDefaultBranch, type Identity } from "./identify-state.ts";
import { planContext, type PlanContext } from "./plan-context.ts";
import { planStateEdit, type Planned } from "./plan-state-edit.ts";
import { priorStateOffThread, reviewOffThread } from "./review-thread.ts";
import { refuseTwinWorkspace, rootsGiving, rulesOnState } from "./shared-state.ts";

export interface MadePlan {
  state: PlannedRoot["state"];
  plan: Plan;
  detail: PlanDetail;
  /** Absent for a report whose plan is encrypted. */
  sighting: Sighting | undefined;
}

/** Another run is applying this state, so a plan made now would be of a half-changed one. */
export class StateBusy extends Error {
  readonly state: PlannedRoot["state"];

  constructor(state: PlannedRoot["state"]) {
    super("The state is being applied");
    this.state = state;
  }
}

export class RootRetired extends Refusal {
  readonly by: Actor;
  readonly repoName: string;

  constructor(by: Actor, repoName: string) {
    super("The root is retired. To make it again, plan it by its name.");
    this.by = by;
    this.repoName = repoName;
  }
}

interface Planning extends RootWork {
  onCounts?: (counts: RunRoot["earlyCounts"]) => Promise<void>;
}

/** Plans one root, reviews the plan, and stores it. */
export async function makePlan(worker: WorkerServices, planning: Planning): Promise<MadePlan> {
  const { lease, run, code } = planning;
  let made = await planUnlessRetired(worker, planning);
  if (!made.plan.changed || !operationOf(run).applies) return made;
  const { signal } = lease.abandon;
  const hasMoved =
    made.mayHideNewAddress && (await locateOnDefaultBranch(worker, code, signal)) !== made.state.key;
  const isOrphan = code.root.lastCommit !== undefined;
  // An orphan's state may have gone to a root that tfchat has never read.
  const isNew = hasMoved || isOrphan || made.plan.isNewAddress;
  // Only a plan tells the state's lineage. What that reveals bears on how the plan is checked and reviewed.
  const identity = await identifyState(worker, code, { ...made.plan, isNewAddress: isNew }, signal);
  if (hasMoved || identity.aliases.length + identity.unread.length > 0) {
    await discardPlan(worker.store, made.plan.id);
    made = await planAs(worker, planning, identity);
  }
  const ofOrphan = await guardOrphanPlan(worker, run, code, made.plan, signal);
  const warnings = [...ofOrphan, ...identity.warnings, ...made.plan.warnings];
  return { ...made, plan: { ...made.plan, isNewAddress: isNew, warnings } };
}

/** A retired root's code may since have been pointed at a state that lives, as when another root took its folder. */
async function planUnlessRetired(worker: WorkerServices, planning: Planning): ReturnType<typeof planAs> {
  const { store, repositories } = worker;
  const { repo, root, base, head } = planning.code;
  const record = await readRecord(store, repo.id, root);
  const state = sparesRetired(planning.run, root) ? await stateOfRoot(store, record) : undefined;
  const retired = retirementOf(record, state);
  if (state && retired) {
    // Its credentials may be gone too, so not even init is tried if the code gives the address.
    const atState = rootsGiving(worker, repo, await repositories.layout(repo, base, head), state);
    if (atState.some((one) => isSameRoot(one, record))) throw new RootRetired(retired, repo.name);
  }
  const made = await planAs(worker, planning, BY_ADDRESS_ALONE);
  if (!retired || !made.sighting?.isEmpty) return made;
  await discardPlan(store, made.plan.id);
  throw new RootRetired(retired, repo.name);
}

/** Only init tells the state, and so whose steps should have run before it. Then the root is opened again, with `steps`. */
async function planAs(
  worker: WorkerServices,
  planning: Planning,
  identity: Identity,
  steps?: Steps,
): Promise<MadePlan & { mayHideNewAddress: boolean }> {
  const { lease, run, code, redactor } = planning;
  const outcome = await withRoot(
    worker,
    code,
    {
      phase: "plan",
      steps,
      redactor,
      signal: lease.abandon.signal,
      intent: intentOf(run, "plan"),
      neverApplied: !operationOf(run).applies,
      onDependencies: (dirs) => addFoundOrder(worker.store, planning, dirs),
    },
    async (open) => {
      const address = open.init.state;
      if (!address) throw new Refusal("Terraform did not say where this root keeps its state.");
      const own = { repo: run.repo, dir: code.root.dir, workspace: code.root.workspace };
      const state = await stateAt(worker.store, address, own, {
        onDefaultBranch: onDefaultBranch(run.source),
      });
      const location = { key: state.key, label: address.label, local: address.local };
      if (liveApply(state)) throw new StateBusy(location);
      if (state.retired && sparesRetired(run, code.root))
        throw new RootRetired(state.retired, code.repo.name);
      const switched = [state, ...identity.aliases]
        .map((known) => whyEngineIsRefused(known, open.definition, open.rules.engine))
        .find(Boolean);
      if (switched) throw new Refusal(switched);
      refuseTwinWorkspace(worker, code, open.layout, state);
      // A report changes nothing, so no other root's rules bear on it.
      const shared = operationOf(run).isReviewed
        ? await rulesOnState(worker, code, state, identity)
        : undefined;
      if (shared?.rules.conflict) throw new Refusal(shared.rules.conflict);
      if (shared && !isDeepStrictEqual(shared.rules.steps, open.rules.steps))
        return { wanted: shared.rules.steps };
      const made = await planIn(
        worker,
        planning,
        { ...open, rules: shared?.rules ?? open.rules },
        state,
        identity.aliases,
      );
      const plan = { ...made.plan, sharedWith: shared?.sharedWith ?? [], rules: shared?.rules.digest };
      const mayHide = plan.changed && (await mayHideNewAddress(worker, code, open, state, plan));
      return { ...made, state: location, plan, mayHideNewAddress: mayHide };
    },
  );
  if (outcome.wanted === undefined) return outcome;
  if (steps) throw new Refusal("The steps of a root that shares this state led to another state.");
  return planAs(worker, planning, identity, outcome.wanted);
}

async function planIn(
  worker: WorkerServices,
  { run, code, redactor, onCounts }: Planning,
  open: OpenRoot,
  state: StateRecord,
  aliases: StateRecord[],
) {
  const { store, config } = worker;
  const { folder } = open;
  const { applies, isReviewed, isUnattended } = operationOf(run);
  const job = await checkJob(worker, code, open);
  const check = () => codeChecks(job, { validate: false });
  const describe = () => readCodeChange(worker, { source: run.source, code, layout: open.layout, state });

  await folder.prepare();
  const { stateEdit } = run.request;
  const planning = stateEdit ? planStateEdit(open, code, stateEdit) : folder.plan(run.request);
  // These start once the engine has. Nobody waits for converge, and most of its roots have no change to check.
  const beside = isReviewed && !isUnattended ? setImmediate() : undefined;
  const checking = beside?.then(check);
  let describing = beside?.then(describe);
  const result: Planned = await planning.finally(() => checking);
  const { edit } = result;
  const checks: CheckResult[] = (await checking) ?? [];
  // OpenTofu saves what a plan imports as if the state had it already.
  const inPlan = edit?.prior ?? (result.imports ? undefined : await priorStateOffThread(folder.saved.path));
  const prior =
    inPlan ?? (isReviewed || result.imports ? asPriorState(await folder.state.pull()) : undefined);
  const id = nanoid();
  const lifeMs = config.plan_expiry_hours * HOUR_MS;
  let changed = false;
  let review = UNCHANGED;
  let context: PlanContext | undefined;
  let digest: string | undefined;
  let unmatched: Plan["unmatched"];
  let ruleMatches: Plan["ruleMatches"];

  const { targets, replace, refreshOnly } = run.request;
  if (result.changed || result.warnsOfChecks || targets.length + replace.length > 0) {
    const keeps = isReviewed && result.changed;
    if (keeps) describing ??= describe();
    const [jsonPath, found] = await allOf([
      folder.saved.showJson(),
      keeps ? planContext(worker, run, code, open, { state, aliases, prior }) : undefined,
      keeps && applies ? folder.saved.packFiles() : undefined,
      result.changed ? onCounts?.(result.counts) : undefined,
    ]);
    const facts = { ...found?.facts, secrets: redactor.secrets, targets, replace, refreshOnly };
    const unmasked = edit?.review ?? (await reviewOffThread(jsonPath, facts, folder.codePlace));
    const whole = maskReview(unmasked, redactor);
    unmatched = whole.unmatched?.length ? whole.unmatched : undefined;
    if (unmatched && run.rootCount === 1) throw new Refusal(unmatched.map(describeUnmatched).join(" "));
    changed = result.changed && !whole.onlyReads;
    review = changed ? whole : { ...UNCHANGED, checkBlocks: whole.checkBlocks };
    if (changed && keeps) {
      context = found;
      ruleMatches = matchRules(open.rules.approval_rules, unmasked, (at) => redactor.scrubAddress(at));
      checks.push(...(checking ? [] : await check()), ...(await policyChecks(job, jsonPath)));
      const site = { ...folder.stepSite, planJson: jsonPath };
      const subject = stepSubject(worker, code, redactor);
      open.stepOutcomes.push(...(await runSteps(open.rules.steps.after_plan, "after_plan", site, subject)));
      if (applies)
        digest = await saveBundle(
          store,
          id,
          { bundle: await folder.saved.bundle(), secrets: redactor.secrets },
          lifeMs,
        );
    }
  }

  const steps = showSteps(open.stepOutcomes, redactor);
  const detail = {
    ...scrubDetail(review, changed ? result.text : "", checks, redactor),
    stepOutput: steps.text || undefined,
  };
  const longDiff = changed && result.wholeText ? redactor.scrubInPieces(result.wholeText()) : undefined;
  if (isReviewed) await saveDetail(store, id, detail, lifeMs, longDiff);
  if (applies && prior && run.rootCount > 1)
    await saveObjects(store, id, objectsAfter(prior.objects, review.objects));
  // The engine's warning about a check block says less than the block's own line.
  const warnings = result.warnings
    .filter((warning) => review.checkBlocks.length === 0 || !warning.startsWith("Check block "))
    .map((warning) => redactor.scrub(warning));
  const formerEngine = otherEngine(state, folder.engine.name) ?? context?.formerEngine;
  const switches = formerEngine
    ? [`This switches the root from ${TITLES[formerEngine]} to ${TITLES[folder.engine.name]}.`]
    : [];
  const plan: Omit<Plan, "sharedWith"> = {
    ...summarise(review, detail),
    ...summariseCodeChange((await describing) ?? {}, { changed, reason: run.request.reason }, redactor),
    id,
    changed,
    base: code.base,
    head: code.head,
    engine: { name: folder.engine.name, version: folder.engine.version },
    stateKey: state.key,
    lineage: prior?.lineage,
    serial: edit?.serial,
    emptyState: prior?.isEmpty ? redactor.scrub(state.label) : undefined,
    isNewAddress: context?.isNewAddress,
    aliases: aliases.map(({ key }) => key),
    applies: state.applies,
    inputs: inputsOf(open.layout, code.repo, code.root),
    fingerprint: store.vault.blind(review.fingerprint),
    digest,
    expiresAt: Date.now() + lifeMs,
    knowsBefore: context?.knowsBefore ?? false,
    warnings: [...switches, ...review.warnings, ...open.definition.advice, ...warnings].slice(0, 5),
    unmatched,
    ruleMatches,
    ruleMarks: marksOf(code.repo, code.root),
    steps: steps.results.length > 0 ? steps.results : undefined,
    usesMockOutputs: result.usesMockOutputs,
    unusedVarFiles: isReviewed ? await unusedVarFilesOf(open.layout, code.root.dir) : undefined,
    prerequisites: context?.prerequisites ?? [],
  };
  return { plan, detail, sighting: prior && { lineage: prior.lineage, isEmpty: prior.isEmpty } };
}
