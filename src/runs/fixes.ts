import { counted, say, type Phrase } from "./phrase.ts";
import type { RunRoot, Verification } from "./root.ts";
import { onDefaultBranch } from "./run.ts";
import type { RootView } from "./standing.ts";

export function verificationOf(root: RunRoot): Verification | undefined {
  return root.verification?.plan === root.plan?.id ? root.verification : undefined;
}

export function canCommitFix({ run, root, standing }: RootView): boolean {
  const verification = verificationOf(root);
  const pushable = standing.rules[0].push_fixes && !onDefaultBranch(run.source) && !run.source?.pull?.fork;
  return pushable && verification !== undefined && "verified" in verification && verification.verified;
}

export function describeVerification(verification: Verification): Phrase {
  const blocks =
    verification.blocks === 1 ? "this 1 block" : `these ${counted(verification.blocks, "block")}`;
  if ("error" in verification) return say`The moved blocks could not be checked: ${verification.error}`;
  const lead = verification.verified ? "Verified by a second plan" : "Not confirmed by a second plan";
  return say`${lead}, with ${blocks}: ${verification.destroy} to destroy.`;
}
