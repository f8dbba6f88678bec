import type { Store } from "./store.ts";

/** The git objects of a commit that tfchat wrote. */
export function savePack(store: Store, commit: string, pack: Buffer): Promise<void> {
  return store.vault.put(`pack-${commit}`, pack, store.retentionMs);
}

export function loadPack({ vault }: Store, commit: string): Promise<Buffer | undefined> {
  return vault.get(`pack-${commit}`);
}
