import type { Button } from "@slack/types";
import { shownToken, takeOverToken } from "../../runs/approvals.ts";
import { takeOverLabel, type Blocker } from "../../runs/blockers.ts";
import { awaitsReplan } from "../../runs/branch.ts";
import { canCommitFix } from "../../runs/fixes.ts";
import { rootLabel } from "../../runs/names.ts";
import { counted } from "../../runs/phrase.ts";
import { hasTask, type RootView } from "../../runs/policy-context.ts";
import { offersRevert } from "../../runs/reverts.ts";
import { removesAny, totalOf, type RunRoot } from "../../runs/root.ts";
import type { Run } from "../../runs/run.ts";
import { hasStaleLockFile } from "../../runs/stale-lock-file.ts";
import { isFinal } from "../../runs/transitions.ts";
import { clip } from "./blocks.ts";
import { control } from "./controls.ts";

/** For the dialog that confirms an approval. */
export function removalWarning(roots: RunRoot[]): string {
  const { destroy, forget } = totalOf(roots);
  return `It will destroy ${counted(destroy, "resource")}${forget > 0 ? ` and forget ${forget}` : ""}.`;
}

export function revertButton(run: Run, roots: RunRoot[]): Button | false {
  const text =
    "This plans the undoing of all that the run applied, and may push a branch for it. Nothing is applied without approval.";
  return (
    offersRevert(run, roots) &&
    control("Revert", "revert", { run: run.id }, { confirm: { title: "Revert this run?", text } })
  );
}

export function rootButtons(view: RootView, blockers: Blocker[]): (Button | false)[] {
  const { run, root, policy } = view;
  const subject = { run: run.id, index: root.index, shown: shownToken([root]) };
  const name = clip(`${view.repoName} ${rootLabel(root)}`, 150);
  const risks = root.plan?.riskCount ?? 0;
  const open = root.status === "awaiting approval";
  const clear = open && blockers.length === 0;
  const offers = (button: Blocker["button"]) => open && blockers.some((blocker) => blocker.button === button);
  const warning = (title: string, text: string) =>
    ({ style: "danger", confirm: { title, text, danger: true } }) as const;
  const replannable = awaitsReplan(view) || (open && !clear);
  return [
    clear &&
      control("Approve", "approve", subject, {
        style: "primary",
        confirm: {
          title: "Approve this plan?",
          text: `Apply ${name}. ${removalWarning([root])}${risks > 0 ? ` It has ${counted(risks, "risk")}.` : ""}`,
          danger: risks > 0 || removesAny(root),
        },
      }),
    offers("take-over") &&
      control(
        takeOverLabel(view),
        "take-over",
        { ...subject, shown: takeOverToken(view) },
        warning(
          "Give up the hold?",
          `Applying this to ${name} may undo what the holding branch applied. It still needs approval.`,
        ),
      ),
    offers("skip-promotion") && control("Skip wait", "skip-promotion", subject),
    open &&
      canCommitFix(view) &&
      !hasTask(view, "commit-fix") &&
      control("Commit fix", "commit-fix", subject),
    open &&
      blockers.every(({ button }) => button === "break-glass") &&
      policy.rules.every((rules) => rules.break_glass.length > 0) &&
      control("Break glass", "break-glass", subject),
    open && control("Reject", "reject", subject, { style: "danger" }),
    root.stateLock !== undefined &&
      !hasTask(view, "force-unlock") &&
      control(
        "Force-unlock",
        "force-unlock",
        subject,
        warning(
          "Clear the state lock?",
          `Clear lock ${root.stateLock.id}. Do so only if that Terraform is no longer running.`,
        ),
      ),
    hasStaleLockFile(view) && control("Upgrade providers", "upgrade", subject),
    replannable && control("Re-plan", "replan", subject),
    run.rootCount === 1 && revertButton(run, [root]),
    !isFinal(root) &&
      !open &&
      !root.apply?.cancelledBy &&
      control(
        "Cancel",
        "cancel",
        subject,
        root.status === "applying"
          ? warning("Interrupt the apply?", `Terraform stops part-way through ${name}, and the root is held.`)
          : {},
      ),
  ];
}
