import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { messageOf, Refusal } from "../support/errors.ts";
import { hashOf } from "../support/hash.ts";
import { decodeText } from "../support/text.ts";
import { contradictions, type GitHubHost } from "./contradictions.ts";
import { githubRepositoryIn } from "./github-url.ts";
import { namesOf } from "./key.ts";
import { ROOT_KEYS } from "./root-keys.ts";
import type { Config, RepoConfig } from "./schema.ts";
import { Source } from "./source.ts";
import { parseOrExplain } from "./wording.ts";

/** People comment out all that is under these. Elsewhere a blank is refused: blank planners would mean everyone. */
const SECTIONS = [
  ..."limits concurrency github_users roots rules drift".split(" "),
  ...namesOf(ROOT_KEYS, "merges"),
];
const MACHINE_KEYS = ["concurrency", "isolation", "mounts", "engine_mirrors", "shutdown_grace_seconds"];
const LOGIN = /(?<=^\w+:\/\/)[^/]*@/;
const REMOTE_URL = /^[^/]+:/;

export async function loadConfig(path: string, host?: GitHubHost): Promise<Config> {
  const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) => {
    throw new Refusal(
      error.code === "ENOENT"
        ? `There is no ${path}. Write one with tfchat init, or name yours with --config.`
        : `Cannot read ${path}: ${messageOf(error)}`,
    );
  });
  return parseConfig(decodeText(bytes, path), path, host);
}

/** `host` only finds more mistakes: one file gives every process the same config. */
export function parseConfig(text: string, path: string, host?: GitHubHost): Config {
  if (text.includes("\0")) throw new Refusal(`${path} is not UTF-8 text. Save it as UTF-8.`);
  const source = new Source(text, path);
  const parsed = parseOrExplain(withoutAnchorHolders(source.read(SECTIONS) ?? {}));
  if (Array.isArray(parsed)) throw source.refusal(parsed);

  const onDisk = (local: string) => resolve(dirname(path), local.replace(/^~(?=\/|$)/, homedir));
  const located = (url: string) => (REMOTE_URL.test(url) ? url : onDisk(url));
  const withMounts = <T extends { mounts?: string[] }>(keys: T): T =>
    keys.mounts ? { ...keys, mounts: keys.mounts.map(onDisk) } : keys;
  const repos = Object.entries(parsed.repos).map(([name, repo]): RepoConfig => ({
    ...withMounts(repo),
    name,
    id: name,
    origin: hashOf(repo.url.replace(LOGIN, "")),
    url: located(repo.url),
    trusted_urls: repo.trusted_urls.map(located),
    github: repo.github ?? githubRepositoryIn(repo.url),
    rules: repo.rules.map(withMounts),
  }));
  const shared = Object.entries(parsed).filter(([key]) => !MACHINE_KEYS.includes(key));
  const config = {
    ...withMounts(parsed),
    repos: Object.fromEntries(repos.map((repo) => [repo.id, repo])),
    file: { path, text },
    digest: hashOf(Object.fromEntries(shared)),
  };

  const mistakes = contradictions(config, host);
  if (mistakes.length > 0) throw source.refusal(mistakes);
  return config;
}

function withoutAnchorHolders(data: unknown): unknown {
  if (!(data instanceof Object) || Array.isArray(data)) return data;
  return Object.fromEntries(Object.entries(data).filter(([key]) => !key.startsWith("x-")));
}

/** The names of the keys whose values differ, and never the values, which may be secret. */
export function changedKeys(before: Config, after: Config): string[] {
  const differing = (a: object, b: object, ignored: string[]) =>
    Object.keys({ ...a, ...b }).filter(
      (key) => !ignored.includes(key) && !isDeepStrictEqual(Reflect.get(a, key), Reflect.get(b, key)),
    );
  const ofRepos = Object.values({ ...before.repos, ...after.repos }).flatMap(({ id, name }) => {
    const [was, is] = [before.repos[id], after.repos[id]];
    return was && is ? differing(was, is, ["origin"]).map((key) => `repos.${name}.${key}`) : `repos.${name}`;
  });
  return [...differing(before, after, ["repos", "file", "digest"]), ...ofRepos];
}
