import { plainText, say, code, type Phrase } from "./phrase.ts";
import { operationOf } from "./operations.ts";
import { replacementOf } from "./branch.ts";
import type { RootView } from "./policy-context.ts";
import { targetOf } from "./run.ts";
import { rootLabel } from "./names.ts";

/** How Terraform, OpenTofu and tfchat say that a lock file no longer fits. */
const OUT_OF_DATE =
  /does not match configured version constraint|Inconsistent dependency lock file|Provider dependency changes detected|\.terraform\.lock\.hcl is (?:missing|out of date), and -lockfile=readonly/;
const OTHER_CHECKSUM = /(?:doesn't|does not) match any of the checksums/;

function causeOf({ run, root }: RootView): "out of date" | "checksum" | undefined {
  const isOpen = operationOf(run).followsBranch && !root.lastCommit && !replacementOf({ run, root });
  if (!isOpen) return undefined;
  if (root.status === "awaiting approval")
    return root.plan.checks.some(({ name, blocks }) => name === "lock_file" && blocks)
      ? "out of date"
      : undefined;
  if (root.status !== "plan failed") return undefined;
  // The engines wrap their lines.
  const text = (root.error ?? plainText(root.why ?? [])).replaceAll(/[\s│]+/g, " ");
  return OTHER_CHECKSUM.test(text) ? "checksum" : OUT_OF_DATE.test(text) ? "out of date" : undefined;
}

/** Its plan failed, or is blocked, for something that `/tf upgrade` mends. */
export function hasStaleLockFile(view: RootView): boolean {
  return causeOf(view) !== undefined;
}

export function upgradeOffer(view: RootView): Phrase | undefined {
  const cause = causeOf(view);
  const command = code(`/tf upgrade ${targetOf(view.run, view.repoName)} ${rootLabel(view.root)}`);
  if (cause === "checksum")
    return say`The lock file has no checksum for this package. If it was made on another platform, press Upgrade providers, or run ${command}. If not, the package has changed: find out why first.`;
  return cause && say`The lock file is out of date. To renew it, press Upgrade providers, or run ${command}.`;
}
