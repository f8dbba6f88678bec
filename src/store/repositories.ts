import type { Redis } from "ioredis";
import { z } from "zod";
import { identify, type Evidence, type KnownRepo } from "../config/identity.ts";
import type { Config } from "../config/schema.ts";
import { readStoredFreezes } from "./freezes.ts";
import { indexes, key, keys } from "./keys.ts";
import type { Reader, Store } from "./store.ts";
import type { Transaction } from "./transaction.ts";

export type Histories = Omit<Evidence, "isUsed">;

/** Gives each repository of the config the ID that its stored data has, and remembers its key and URL. */
export function identifyRepos(store: Store, config: Config, git: Histories): Promise<Config> {
  return store.transact(async (tx) => {
    const found = await findIdentities(store.redis, tx, config, git);
    tx.write(keys.repositories, found.known);
    return found.config;
  });
}

export async function findIdentities(redis: Redis, reader: Reader, config: Config, git: Histories) {
  return identify(config, (await reader.read(keys.repositories)) ?? (await namesInUse(redis)), {
    ...git,
    isUsed: async (id) =>
      (await redis.exists(indexes.recordsOf(id), keys.locks(id).name, keys.firstCommits(id).name)) > 0 ||
      (await readStoredFreezes(reader)).some(({ repo, ended }) => repo === id && !ended),
    firstCommitsOf: async (id) => (await findFirstCommits(reader, id)) ?? git.firstCommitsOf(id),
  });
}

/** Of a repository that may have left tfchat.yml. */
export async function lastNameOf(reader: Reader, id: string): Promise<string> {
  return (await reader.read(keys.repositories))?.findLast((known) => known.id === id)?.name ?? id;
}

/** Until a first config has been identified, a repository's ID is its name. */
async function namesInUse(redis: Redis): Promise<KnownRepo[]> {
  const names = new Set<string>();
  for (const prefix of [indexes.recordsOf(""), keys.locks("").name])
    for await (const found of redis.scanStream({ match: `${prefix}*`, count: 1000 }))
      for (const key of found as string[]) names.add(decodeURIComponent(key.slice(prefix.length)));
  return [...names].map((name) => ({ id: name, name }));
}

export function findFirstCommits(reader: Reader, repo: string): Promise<string[] | undefined> {
  return reader.read(keys.firstCommits(repo));
}

/** At the first sight of a repository, whose default branch is at `base`. */
export function saveFirstCommits(store: Store, repo: string, commits: string[], base: string): Promise<void> {
  return store.transact(async (tx) => {
    tx.write(keys.firstCommits(repo), commits);
    if (!(await findRootsSeen(tx, repo))) saveRootsSeen(tx, repo, base);
  });
}

const rootsSeen = (repo: string) => key(z.object({ commit: z.string(), at: z.number() }), "roots-seen", repo);

/** The commit of the default branch up to which deleted roots have been looked for. */
export async function findRootsSeen(reader: Reader, repo: string): Promise<string | undefined> {
  return (await reader.read(rootsSeen(repo)))?.commit;
}

export function saveRootsSeen(tx: Transaction, repo: string, commit: string): void {
  tx.write(rootsSeen(repo), { commit, at: tx.now });
}

/** The present names of renamed GitHub repositories, by the names in tfchat.yml. */
export async function readGitHubNames(reader: Reader): Promise<Record<string, string>> {
  return (await reader.read(keys.renamedOnGitHub)) ?? {};
}

export async function saveGitHubName(store: Store, configured: string, present: string): Promise<void> {
  if (present.toLowerCase() === configured.toLowerCase()) return;
  await store.transact(async (tx) => {
    const names = await readGitHubNames(tx);
    if (names[configured] !== present) tx.write(keys.renamedOnGitHub, { ...names, [configured]: present });
  });
}
