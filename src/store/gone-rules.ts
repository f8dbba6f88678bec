import { goneRules } from "../config/rule-marks.ts";
import type { Config } from "../config/schema.ts";
import { sharersOf } from "../runs/policy-context.ts";
import type { Sharer, StateRecord } from "../runs/state.ts";
import { readRecord } from "./states.ts";
import type { Reader } from "./store.ts";

/** The rules that tfchat.yml has lost, of those under which an orphan, or another root at its state, was last applied. */
export async function goneRulesOn(
  reader: Reader,
  config: Config,
  orphan: Sharer,
  state: StateRecord | undefined,
): Promise<string[]> {
  const gone = [orphan, ...sharersOf(orphan, state)].map(async (root) => {
    const repo = config.repos[root.repo];
    const { appliedUnder, handedOver, stateKey } = await readRecord(reader, root.repo, root);
    const hasLeft = root !== orphan && (handedOver || stateKey !== state?.key);
    return repo && !hasLeft ? goneRules(repo, root, appliedUnder) : [];
  });
  return [...new Set((await Promise.all(gone)).flat())];
}
