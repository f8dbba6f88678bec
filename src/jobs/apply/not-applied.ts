import { RemoteUnreachable } from "../../git/mirror.ts";
import { say, type Phrase } from "../../runs/phrase.ts";
import { withNote, type RunRoot, type WaitingRoot } from "../../runs/root.ts";
import { exclude, sendBack, sendBackBlocked, stop } from "../../runs/transitions.ts";
import { UnreadablePlan } from "../../store/plans.ts";
import { Refusal } from "../../support/errors.ts";
import type { Redactor } from "../../support/redact.ts";
import { UnitExcluded } from "../../terraform/terragrunt/exclusion.ts";
import { explain } from "../explain.ts";
import { CommitGone } from "../repositories.ts";

/** A check said no. The plan goes back to its card, or ends as stale. */
export class NotApplied extends Error {
  readonly why: Phrase;
  readonly kind: "refused" | "blocked" | "stale";
  /** A stored text for the thread. */
  readonly attachment: string | undefined;

  constructor(why: Phrase, kind: NotApplied["kind"] = "refused", attachment?: string) {
    super("Not applied");
    this.why = why;
    this.kind = kind;
    this.attachment = attachment;
  }
}

export function afterRefusal(root: WaitingRoot, error: unknown, redactor: Redactor, now: number): RunRoot {
  if (error instanceof CommitGone || error instanceof UnreadablePlan)
    return afterRefusal(root, new NotApplied([error.message], "stale"), redactor, now);
  if (error instanceof UnitExcluded) {
    const why = say`Nothing was applied. ${redactor.scrub(error.message)}`;
    return withNote(exclude(root, why), { text: why });
  }
  if (error instanceof NotApplied && error.kind === "stale") {
    const why = say`Nothing was applied. ${error.why} The approvals are void: plan again.`;
    return withNote(stop(root, "stale", why), { text: why });
  }
  if (error instanceof NotApplied && error.kind === "blocked") return sendBackBlocked(root, error.why, now);
  if (error instanceof NotApplied)
    return sendBack(root, say`Nothing was applied. ${error.why}`, now, { attachment: error.attachment });
  if (!(error instanceof Refusal)) throw error;
  const explained = explain(error, redactor);
  const unready =
    error instanceof RemoteUnreachable
      ? say`The git remote could not be reached.`
      : say`The folder could not be made ready.`;
  const cause = explained.error === undefined ? explained.why : unready;
  return sendBack(root, say`Nothing was applied. ${cause} Press Approve to try again.`, now, {
    detail: explained.error,
  });
}
