// The state as it was before a run edited it. It is encrypted, and kept as long as the run is.
import type { Store } from "./store.ts";
import type { Vault } from "./vault.ts";

const nameOf = (run: string) => `state-copy-${run}`;

/** Throws unless the copy can be read back. */
export async function saveStateCopy(store: Store, run: string, state: string): Promise<void> {
  await store.vault.putText(nameOf(run), state, store.retentionMs);
  if ((await store.vault.getText(nameOf(run))) !== state) throw new Error("The copy is not as it was saved.");
}

export async function loadStateCopy(
  vault: Vault,
  run: string,
): Promise<{ state: string } | "unreadable" | undefined> {
  const state = await vault.getText(nameOf(run));
  if (state !== undefined) return { state };
  return (await vault.isUnreadable(nameOf(run))) ? "unreadable" : undefined;
}
