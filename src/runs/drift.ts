import { rootLabel, type RootName } from "./names.ts";
import { isAmong, type Groups } from "./people.ts";
import { code, listOf, person, plainText, say, type Phrase } from "./phrase.ts";
import type { CheckBlocks } from "./plan.ts";
import type { DriftEntry, DriftFinding, DriftKind } from "./root-record.ts";
import type { RunRoot } from "./root.ts";
import type { StateRecord } from "./state.ts";

const DESTROYS_NAMED = 10;

/** Nothing only for a clean plan: a root that could not be checked is never counted as clean. */
export function driftOf(
  root: RunRoot,
  { branchHold, unlockedHold, editedBy }: Pick<StateRecord, "branchHold" | "unlockedHold" | "editedBy"> = {},
): DriftFinding | undefined {
  const { plan } = root;
  const checkBlocks = plan?.checkBlocks;
  if (root.status === "no changes" && !plan?.usesMockOutputs) return checkBlocks && onlyChecks(checkBlocks);
  if (!plan || plan.usesMockOutputs) {
    const error = plan
      ? "Its plan is built on mock outputs."
      : (root.error ?? plainText(root.why ?? [root.status]));
    // Error text holds request IDs and times, which would make every failure look new.
    return { kinds: ["failed"], digest: "failed", error: error.slice(0, 1500) };
  }
  const kinds: DriftKind[] = plan.drift.total > 0 ? ["outside"] : [];
  if (plan.unapplied.total > 0 || kinds.length === 0)
    kinds.push(branchHold ? "ahead" : unlockedHold ? "unmerged" : editedBy ? "edited" : "unapplied");
  const destroyed = plan.changes.filter(({ action }) => action === "destroy" || action === "replace");
  const finding = {
    kinds,
    digest: plan.fingerprint,
    outside: plan.drift,
    unapplied: plan.unapplied,
    hold: branchHold ?? unlockedHold,
    editedBy,
    destroys: {
      addresses: destroyed.slice(0, DESTROYS_NAMED).map(({ address }) => address),
      total: plan.counts.destroy,
    },
  };
  // A block that only waits for these changes says nothing more than they do.
  if (!checkBlocks?.failed) return finding;
  const digest = `${plan.fingerprint} ${checkBlocks.digest}`;
  return { ...finding, kinds: [...kinds, "checks"], digest, checkBlocks };
}

export function onlyChecks(checkBlocks: CheckBlocks): DriftFinding {
  return { kinds: ["checks"], digest: ` ${checkBlocks.digest}`, checkBlocks };
}

/** A finding's digest is its plan's fingerprint, if that has changes, then a space and the digest of any check blocks. */
export function fingerprintIn(digest: string): string {
  return digest.split(" ")[0] ?? "";
}

/** Whether the root matches the default branch, and only its check blocks are of concern. */
export function isOnlyChecks({ kinds }: Pick<DriftFinding, "kinds">): boolean {
  return kinds.every((kind) => kind === "checks");
}

export function isNews({ news }: Pick<DriftEntry, "news">): boolean {
  return news !== "persists" && news !== "acknowledged";
}

export function isSilenced({
  digest,
  acknowledgement,
}: Pick<DriftEntry, "digest" | "acknowledgement">): boolean {
  return acknowledgement?.digest === digest;
}

/** Whether an ordinary run of the default branch would mend it. */
export function isMendable({ kinds }: Pick<DriftFinding, "kinds">): boolean {
  return !kinds.some((kind) => ["failed", "ahead", "orphaned"].includes(kind)) && !isOnlyChecks({ kinds });
}

export function isAcknowledgeable(entry: DriftEntry): boolean {
  return entry.news !== "resolved" && !isSilenced(entry);
}

export function isReconcilable(entry: DriftEntry): boolean {
  return isAcknowledgeable(entry) && isMendable(entry);
}

/** A root that was stopped says nothing about drift, either way. */
export function countsForDrift({ status }: RunRoot): boolean {
  return status !== "cancelled" && status !== "skipped";
}

/** `entitled` are a root's approvers and the admins. */
export function whyNotAcknowledge(
  entry: RootName,
  entitled: string[],
  user: string,
  groups: Groups,
): Phrase | undefined {
  if (isAmong(user, entitled, groups)) return undefined;
  return say`Only ${listOf([...new Set(entitled)].map(person))} may acknowledge drift in ${code(rootLabel(entry))}.`;
}
