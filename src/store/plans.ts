import { z } from "zod";
import { nanoid } from "nanoid";
import { findingSchema, type Finding } from "../review/findings.ts";
import { objectsSchema, type Objects } from "../review/objects.ts";
import { planDetailSchema, type Plan, type PlanDetail } from "../runs/plan.ts";
import { Refusal } from "../support/errors.ts";
import { sha256 } from "../support/hash.ts";
import { HOUR_MS } from "../support/time.ts";
import type { Store } from "./store.ts";

const LONGEST_APPLY_MS = 48 * HOUR_MS;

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

export function removeBundle({ vault }: Store, id: string): Promise<void> {
  return vault.remove(`bundle-${id}`);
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

export async function saveDetail(store: Store, id: string, detail: PlanDetail): Promise<void> {
  await store.vault.put(`detail-${id}`, JSON.stringify(detail), store.retentionMs);
}

export function loadDetail({ vault }: Store, id: string): Promise<PlanDetail | undefined> {
  return vault.getJson(`detail-${id}`, planDetailSchema);
}

export async function saveObjects(store: Store, id: string, objects: Objects): Promise<void> {
  await store.vault.put(`objects-${id}`, JSON.stringify(objects), store.retentionMs);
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
export async function saveText(store: Store, text: string): Promise<string> {
  const id = nanoid();
  await store.vault.put(`text-${id}`, text, store.retentionMs);
  return id;
}

export async function loadText({ vault }: Store, id: string): Promise<string | undefined> {
  return (await vault.get(`text-${id}`))?.toString();
}

/** Keeps new contents by path. */
export function saveFiles(store: Store, files: Record<string, string>): Promise<string> {
  return saveText(store, JSON.stringify(files));
}

export function loadFiles({ vault }: Store, id: string): Promise<Record<string, string> | undefined> {
  return vault.getJson(`text-${id}`, z.record(z.string(), z.string()));
}
