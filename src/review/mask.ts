import { hashOf } from "../support/hash.ts";
import type { Redactor } from "../support/redact.ts";
import { blockAddress } from "./address.ts";
import { maskAttribute, maskPath, printable } from "./attributes.ts";
import { groupBy } from "./groups.ts";
import type { ConfigModule, PlanJson } from "./plan-json.ts";
import type { Review } from "./review.ts";

/** Every block that the plan, its text or an error about it may name. */
export function blocksIn(plan: PlanJson): string[] {
  const resources = [...(plan.resource_changes ?? []), ...(plan.resource_drift ?? [])];
  const addresses = [
    ...resources.flatMap(({ address, previous_address }) => [address, previous_address ?? []].flat()),
    ...(plan.action_invocations ?? []).map(({ address }) => address),
    ...(plan.checks ?? []).map(({ address }) => address.to_display),
    ...Object.keys(plan.output_changes ?? {}).map((name) => `output.${name}`),
    ...declaredIn(plan.configuration?.root_module),
  ];
  return [...new Set(addresses.map((address) => (address.includes("[") ? blockAddress(address) : address)))];
}

function declaredIn(module: ConfigModule | null | undefined): string[] {
  return [
    ...(module?.resources ?? []).map(({ address }) => address),
    ...Object.keys(module?.variables ?? {}).map((name) => `var.${name}`),
    ...Object.keys(module?.outputs ?? {}).map((name) => `output.${name}`),
    ...Object.entries(module?.module_calls ?? {}).flatMap(([name, call]) => [
      `module.${name}`,
      ...declaredIn(call.module),
    ]),
  ];
}

/**
 * The review as people may see it: secrets are masked in instance keys and in messages, and never in names.
 * The redactor learns the plan's secrets and blocks, for the other texts about it.
 */
export function maskReview(review: Review, redactor: Redactor): Review {
  redactor.add(review.secrets).spare(review.blocks);
  const masked = (address: string) => redactor.scrubAddress(address);
  const scrubbed = (text: string) => redactor.scrub(text);
  // In quotes it is a value, which is masked even where it equals a block's name.
  const maskedName = (name: string) => printable(scrubbed(JSON.stringify(name)).replaceAll(/^"|"$/g, ""));
  // Instances whose keys are secret share one masked address.
  const digests = groupBy(Object.entries(review.digests), ([address]) => masked(address));
  return {
    ...review,
    changes: review.changes.map((change) => ({
      ...change,
      address: masked(change.address),
      ...(change.from && { from: masked(change.from) }),
    })),
    digests: Object.fromEntries(
      Array.from(digests, ([address, entries]) => [address, oneDigest(entries.map(([, digest]) => digest))]),
    ),
    findings: review.findings.map((finding) => ({
      ...finding,
      addresses: finding.addresses.map(masked),
      message: scrubbed(finding.message),
      ...(finding.fix && { fix: scrubbed(finding.fix) }),
    })),
    risks: review.risks.map((risk) => ({
      ...risk,
      address: masked(risk.address),
      message: scrubbed(risk.message),
    })),
    losses: review.losses.map(({ shift, ...loss }) => ({
      ...loss,
      addresses: loss.addresses.map(masked),
      forcedBy: loss.forcedBy.map((path) => maskPath(path, redactor)),
      ...(shift && {
        shift: {
          ...shift,
          block: masked(shift.block),
          names: shift.names.map(maskedName),
          removed: shift.removed.map(maskedName),
        },
      }),
    })),
    groups: review.groups.map((group) => ({
      ...group,
      addresses: group.addresses.map(masked),
      ...(group.from && { from: group.from.map(masked) }),
      attributes: group.attributes.map((attribute) => maskAttribute(attribute, redactor)),
    })),
    unmatched: review.unmatched?.map(({ flag, address, nearest }) => ({
      flag,
      address: masked(address),
      nearest: nearest && masked(nearest),
    })),
    moves: review.moves.map(({ from, to }) => ({ from: masked(from), to: masked(to) })),
    objects: {
      ...review.objects,
      destroyed: review.objects.destroyed.map((object) => ({ ...object, address: masked(object.address) })),
    },
    drift: review.drift.map((resource) => ({ ...resource, address: masked(resource.address) })),
    unapplied: review.unapplied.map(masked),
    checkBlocks: review.checkBlocks.map((block) => ({
      ...block,
      address: masked(block.address),
      messages: block.messages.map(scrubbed),
    })),
    warnings: review.warnings.map(scrubbed),
    secrets: [],
  };
}

function oneDigest(digests: string[]): string {
  return digests.length > 1 ? hashOf(digests.toSorted()).slice(0, 12) : digests.join();
}
