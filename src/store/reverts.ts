import { revertSchema, type Revert } from "../runs/edits.ts";
import { key } from "./keys.ts";
import type { Reader, Store } from "./store.ts";

const keyOf = (repo: string, commit: string) => key(revertSchema, "revert", repo, commit);

/** Defined only if tfchat made this very commit to revert a run. */
export function findRevert(reader: Reader, repo: string, commit: string): Promise<Revert | undefined> {
  return reader.read(keyOf(repo, commit));
}

export function saveRevert(store: Store, repo: string, commit: string, revert: Revert): Promise<void> {
  return store.transact((tx) => tx.write(keyOf(repo, commit), revert, store.retentionMs));
}
