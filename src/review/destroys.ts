import { blockAddress } from "./address.ts";
import { actionOf, destroys, movedFrom } from "./changes.ts";
import { type Finding, listed, type ReviewFacts, shortened } from "./findings.ts";
import { groupBy } from "./groups.ts";
import type { ResourceChange } from "./plan-json.ts";

/** Terraform reads `prevent_destroy` from the new code only, so removing the block removes the guard too. */
export function unprotectedDestroys(resources: ResourceChange[], facts: ReviewFacts): Finding[] {
  const guarded = new Set(facts.protectedBefore);
  const addresses = resources
    .filter((resource) => destroys(resource) && !resource.deposed)
    .filter((resource) => blocksOf(resource).some((block) => guarded.has(block)))
    .map(({ address }) => address);
  if (addresses.length === 0) return [];
  const message =
    `${listed(addresses)} had prevent_destroy before this change, and the plan bypasses that protection because the flag or its block is gone. ` +
    "Restore it, or use a removed block with destroy = false to stop managing the object without destroying it.";
  return [{ kind: "unprotected-destroy", addresses, message }];
}

/** Destroys of what this change did not take out of the code, grouped by who created it. */
export function foreignDestroys(resources: ResourceChange[], facts: ReviewFacts): Finding[] {
  if (facts.destroyRun) return [];
  const declared = new Set(facts.declaredBefore);
  const opaque = (facts.opaqueModules ?? []).filter((call) => declared.has(call));
  const mayHaveExisted = (block: string) =>
    !facts.declaredBefore || declared.has(block) || opaque.some((call) => block.startsWith(`${call}.`));

  const foreign = resources
    .filter((resource) => actionOf(resource) === "destroy" && !resource.deposed)
    .filter((resource) => facts.inputsChanged === false || !blocksOf(resource).some(mayHaveExisted));
  const creatorOf = (resource: ResourceChange) => facts.createdBy?.[movedFrom(resource) ?? resource.address];
  const byCause = groupBy(foreign, (resource) => {
    const creator = creatorOf(resource);
    return creator
      ? `Created from branch ${shortened(creator.branch)} by ${shortened(creator.user)}. Ask before approving: that work may be unmerged, or its removal merged and not yet applied.`
      : "The state has what the code lacks: find out whether an unmerged branch or an unapplied commit is the cause before approving.";
  });
  return Array.from(byCause, ([cause, group]) => {
    const addresses = group.map(({ address }) => address);
    const message = `The destroy of ${listed(addresses)} does not come from this change. ${cause}`;
    const user = creatorOf(group[0]!)?.user;
    return { kind: "foreign-destroy", addresses, message, ...(user && { user }) };
  });
}

function blocksOf(resource: ResourceChange): string[] {
  return [resource.address, movedFrom(resource) ?? resource.address].map(blockAddress);
}
