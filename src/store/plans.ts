import { z } from "zod";
import { nanoid } from "nanoid";
import { findingSchema, type Finding } from "../review/findings.ts";
import { objectsSchema, type Objects } from "../review/objects.ts";
import { planDetailSchema, type Plan, type PlanDetail } from "../runs/plan.ts";
import type { RunRoot } from "../runs/root.ts";
import { isFinal } from "../runs/transitions.ts";
import { Refusal } from "../support/errors.ts";
import { sha256 } from "../support/hash.ts";
import { HOUR_MS } from "../support/time.ts";
import { keyName } from "./keys.ts";
import type { Store } from "./store.ts";
import type { Transaction } from "./transaction.ts";

const LONGEST_APPLY_MS = 48 * HOUR_MS;
/** As many characters as a pull request's comment holds. */
const DIFF_END = 65_536;
const LONGEST_WHOLE = 3 * DIFF_END;

export interface SavedPlan {
  bundle: Buffer;
  /** What planning learnt, so that the worker that applies can scrub it too. */
  secrets: string[];
}

export class UnreadablePlan extends Refusal {
  constructor() {
    super(
      "The saved plan cannot be decrypted: tfchat's secret key has changed since, or the plan was altered.",
    );
  }
}

/** Returns the digest by which the bundle is checked before it is applied. */
export async function saveBundle(
  { vault }: Store,
  id: string,
  saved: SavedPlan,
  lifeMs: number,
): Promise<string> {
  await Promise.all([
    vault.put(`bundle-${id}`, saved.bundle, lifeMs),
    // An apply can outlast its plan, and its output must still be scrubbed.
    vault.put(`secrets-${id}`, JSON.stringify(saved.secrets), lifeMs + LONGEST_APPLY_MS),
  ]);
  return sha256(saved.bundle);
}

/** For a plan that no root ever had. */
export async function discardPlan({ vault }: Store, id: string): Promise<void> {
  await Promise.all(
    ["bundle", "secrets", "diff", "detail", "objects"].map((part) => vault.remove(`${part}-${id}`)),
  );
}

/** Drops the large parts of a root's plan in the step that makes them useless. */
export function dropSuperseded(tx: Transaction, { plan, status }: RunRoot, next: RunRoot): void {
  if (!plan?.digest) return;
  const isReplaced = next.plan?.id !== plan.id;
  if (!isReplaced && (next.status === status || !isFinal(next))) return;
  // Slack may yet be owed the diff of what was applied, and a run's other roots are compared with an ended one.
  const parts = ["bundle", ...(next.apply ? [] : ["diff"]), ...(isReplaced ? ["objects"] : [])];
  tx.command("UNLINK", ...parts.map((part) => keyName("vault", `${part}-${plan.id}`)));
}

export function loadSecrets({ vault }: Store, id: string): Promise<string[] | undefined> {
  return vault.getJson(`secrets-${id}`, z.array(z.string()));
}

export async function loadBundle(store: Store, plan: Plan): Promise<SavedPlan | undefined> {
  const [bundle, secrets] = await Promise.all([
    store.vault.get(`bundle-${plan.id}`),
    loadSecrets(store, plan.id),
  ]);
  if (!bundle || !secrets) {
    if (await store.vault.isUnreadable(`${bundle ? "secrets" : "bundle"}-${plan.id}`))
      throw new UnreadablePlan();
    return undefined;
  }
  if (sha256(bundle) !== plan.digest)
    throw new Refusal("The stored plan does not match the digest that was approved.");
  return { bundle, secrets };
}

/**
 * A long diff is kept whole only while its plan, which lives for `lifeMs`, may be applied. The detail has its ends.
 * `pieces` are the diff, if the detail could not hold it.
 */
export async function saveDetail(
  store: Store,
  id: string,
  detail: PlanDetail,
  lifeMs: number,
  pieces?: AsyncIterable<string>,
): Promise<void> {
  let [start, end, length, lines] = ["", "", 0, 1];
  async function* watched() {
    for await (const piece of pieces ?? [detail.diff]) {
      start += piece.slice(0, LONGEST_WHOLE - start.length);
      end = (end + piece.slice(-DIFF_END)).slice(-DIFF_END);
      length += piece.length;
      for (let at = piece.indexOf("\n"); at >= 0; at = piece.indexOf("\n", at + 1)) lines++;
      yield piece;
    }
  }
  let kept = detail;
  if (pieces || detail.diff.length > LONGEST_WHOLE) {
    const keepMs = Math.min(lifeMs + LONGEST_APPLY_MS, store.retentionMs);
    await store.vault.putPieces(`diff-${id}`, watched(), keepMs);
    const ends = `${start.slice(0, DIFF_END)}\n\n… The middle of this diff is no longer kept. …\n\n${end}`;
    kept = length > LONGEST_WHOLE ? { ...detail, diff: ends, diffLines: lines } : { ...detail, diff: start };
  }
  await store.vault.putText(`detail-${id}`, JSON.stringify(kept), store.retentionMs);
}

export function loadDetail({ vault }: Store, id: string): Promise<PlanDetail | undefined> {
  return vault.getJson(`detail-${id}`, planDetailSchema);
}

/** All of a diff whose detail has only its ends, while it is kept. */
export function loadLongDiff({ vault }: Store, id: string): Promise<AsyncIterable<string> | undefined> {
  return vault.getPieces(`diff-${id}`);
}

export async function saveObjects(store: Store, id: string, objects: Objects): Promise<void> {
  await store.vault.putText(`objects-${id}`, JSON.stringify(objects), store.retentionMs);
}

/** Only a plan in a run of several roots has them. */
export function loadObjects({ vault }: Store, id: string): Promise<Objects | undefined> {
  return vault.getJson(`objects-${id}`, objectsSchema);
}

/** The findings that came of comparing a plan with the others of its run. They are not in its detail. */
export async function loadCrossRootFindings({ vault }: Store, { comparison }: Plan): Promise<Finding[]> {
  const found =
    comparison?.found && (await vault.getJson(`text-${comparison.found.text}`, z.array(findingSchema)));
  return found ?? [];
}

/** Keeps text that is too long to sit in a run, for as long as runs are kept. */
export async function saveText(store: Store, text: string, id = nanoid()): Promise<string> {
  await store.vault.putText(`text-${id}`, text, store.retentionMs);
  return id;
}

export function loadText({ vault }: Store, id: string): Promise<string | undefined> {
  return vault.getText(`text-${id}`);
}

/** Keeps new contents by path. */
export function saveFiles(store: Store, files: Record<string, string>): Promise<string> {
  return saveText(store, JSON.stringify(files));
}

export function loadFiles({ vault }: Store, id: string): Promise<Record<string, string> | undefined> {
  return vault.getJson(`text-${id}`, z.record(z.string(), z.string()));
}
