import { type ChangeGroup, groupChanges } from "./change-groups.ts";
import {
  actionOf,
  type Change,
  countChanges,
  type Counts,
  listChanges,
  listOutputs,
  managedResources,
  onlyReads,
  type OutputChange,
  unknownActions,
} from "./changes.ts";
import { type CheckBlock, checkBlocksOf } from "./check-blocks.ts";
import { Configuration } from "./configuration.ts";
import { dataLoss } from "./data-loss.ts";
import { foreignDestroys, unprotectedDestroys } from "./destroys.ts";
import { type DriftedResource, separateDrift } from "./drift.ts";
import { emptyState } from "./empty-state.ts";
import { type Finding, listed, type Move, type ReviewFacts, shortened } from "./findings.ts";
import { fingerprintOf } from "./fingerprint.ts";
import { groupBy } from "./groups.ts";
import { listLosses, type Loss } from "./losses.ts";
import { blocksIn } from "./mask.ts";
import { findMoves } from "./moves/find-moves.ts";
import { type ObjectChanges, objectChanges } from "./objects.ts";
import type { PlanJson } from "./plan-json.ts";
import { asRefresh } from "./refresh.ts";
import { findRisks } from "./risks/find-risks.ts";
import type { CodeValues } from "./risks/policies/unknown-policies.ts";
import type { Risk } from "./risks/risk.ts";
import { secretsOf, secretTest } from "./secrets.ts";
import { indexShifts } from "./shifts/index-shifts.ts";
import { leftOutOf, unmatchedIn, type Unmatched } from "./unmatched.ts";

export interface Review {
  counts: Counts;
  changes: Change[];
  outputs: OutputChange[];
  fingerprint: string;
  /** A short hash per changed address and `output.NAME`, to say what differs between two plans. */
  digests: Record<string, string>;
  findings: Finding[];
  risks: Risk[];
  losses: Loss[];
  groups: ChangeGroup[];
  /** Only certain moves that are valid as `moved` blocks in the code as it stands. */
  moves: Move[];
  /** For comparing with other roots; never printed. */
  objects: ObjectChanges;
  drift: DriftedResource[];
  /** Changed addresses, and `output.NAME`, that drift does not explain. */
  unapplied: string[];
  /** Sentences on what the counts leave out: a failed or partial plan, actions that it invokes. */
  warnings: string[];
  checkBlocks: CheckBlock[];
  unmatched?: Unmatched[];
  /** The engine may count such a plan as a change, although applying it would change nothing. */
  onlyReads: boolean;
  /** Addresses without keys, for the Redactor to spare. */
  blocks: string[];
  /** For the Redactor; never printed. */
  secrets: string[];
}

export function reviewPlan(given: PlanJson, facts: ReviewFacts = {}, code?: CodeValues): Review {
  const refresh = facts.refreshOnly ? asRefresh(given) : undefined;
  const plan = refresh?.plan ?? given;
  const resources = managedResources(plan);
  const configuration = new Configuration(plan);
  const secrets = secretsOf(plan);
  const isSecret = secretTest([...secrets, ...(facts.secrets ?? [])]);
  const shifts = indexShifts(resources, configuration, isSecret);
  const foreign = foreignDestroys(resources, facts);
  // A moved block would hand a teammate's object to this change.
  const explained = new Set([...shifts, ...foreign].flatMap(({ addresses }) => addresses));
  const moved = findMoves(resources, configuration, explained, isSecret);
  const findings = [
    ...emptyState(resources, facts),
    ...unknownActionFindings(plan),
    ...unprotectedDestroys(resources, facts),
    ...foreign,
    ...shifts,
    ...moved.findings,
    ...dataLoss(resources, facts),
  ];
  // A refresh only records what is so already.
  const risks = refresh ? [] : findRisks(plan, configuration, isSecret, code);
  return {
    counts: countChanges(resources),
    changes: listChanges(resources),
    outputs: listOutputs(plan),
    ...fingerprintOf(plan),
    ...(refresh && { fingerprint: refresh.fingerprint }),
    findings,
    risks,
    losses: listLosses(resources, findings, isSecret.value),
    groups: groupChanges(resources, {
      configuration,
      isSecret: isSecret.value,
      risky: new Set(risks.map(({ address }) => address)),
      mayLackMarks: plan.format_version === "0.1",
    }),
    moves: moved.moves,
    objects: objectChanges(resources, configuration),
    ...separateDrift(plan),
    warnings: warningsOn(plan),
    unmatched: unmatchedIn(plan, facts),
    // A destroy, or a plan with targets, lists the blocks that it leaves out as unknown, with no instance.
    checkBlocks: checkBlocksOf(
      plan.checks?.filter(({ status, instances }) => status !== "unknown" || instances?.length),
    ),
    onlyReads: refresh ? changesNothing(plan) : onlyReads(plan),
    blocks: blocksIn(plan),
    secrets,
  };
}

function unknownActionFindings(plan: PlanJson): Finding[] {
  return Array.from(
    groupBy(unknownActions(plan), ({ actions }) => actions.join(", ")),
    ([action, group]) => {
      const addresses = group.map(({ address }) => address);
      const message = `tfchat does not know the action "${shortened(action)}" planned for ${listed(addresses)}, so the counts may leave it out. Read the plan's own text before approving.`;
      return { kind: "unknown-action", addresses, message };
    },
  );
}

function warningsOn(plan: PlanJson): string[] {
  const { errored, complete, deferred_changes, action_invocations } = plan;
  const warnings = [];
  if (errored)
    warnings.push("Planning failed with an error, so this plan is incomplete and cannot be applied.");
  else if (complete === false || deferred_changes?.length)
    warnings.push("This plan is partial: it targets some resources or defers changes.");
  else if (changesNothing(plan)) {
    // OpenTofu does not mark a targeted plan, and neither engine a refresh-only one.
    const leftOut = leftOutOf(plan);
    if (leftOut.length > 0)
      warnings.push(`This is not a full plan of the code: it says nothing about ${listed(leftOut)}.`);
  }
  const actions = [...new Set(action_invocations?.map(({ address }) => address))];
  if (actions.length > 0) warnings.push(`Applying also invokes ${listed(actions)}.`);
  return warnings;
}

function changesNothing(plan: PlanJson): boolean {
  return listOutputs(plan).length === 0 && !managedResources(plan).some(actionOf);
}
