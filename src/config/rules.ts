import picomatch from "picomatch";
import { DEFAULT_WORKSPACE, type RootName } from "../runs/names.ts";
import { namesOf, resolve, type Resolved } from "./key.ts";
import { withDirname } from "./placeholders.ts";
import { DEFAULT_POOL, ROOT_KEYS } from "./root-keys.ts";
import type { Config, RepoConfig, RootKeys } from "./schema.ts";
import { stepsBeforePlan } from "./steps.ts";

export { DEFAULT_POOL };

export type RootRules = Resolved<typeof ROOT_KEYS>;

export function poolsIn(config: Config): string[] {
  const layers = Object.values(config.repos).flatMap((repo) => [
    { pool: repo.pool ?? DEFAULT_POOL },
    ...repo.rules,
  ]);
  return [...new Set(layers.flatMap((layer) => layer.pool ?? []))];
}

/** The repository's own folder is ".", which only `**` and "." match. */
export function matchesDir(dir: string, globs: readonly string[]): boolean {
  return globs.some(
    (glob) => glob === "**" || glob === dir || picomatch.isMatch(dir, glob, { dot: true, nonegate: true }),
  );
}

/** As matchesDir, but a plain directory also stands for every root beneath it, as it does in a command. */
export function coversDir(dir: string, globs: readonly string[]): boolean {
  return matchesDir(dir, globs) || globs.some((glob) => dir.startsWith(`${glob}/`));
}

export function matchesWorkspace(workspace: string, globs: readonly string[]): boolean {
  return globs.some((glob) => glob === workspace || picomatch.isMatch(workspace, glob));
}

/** The rules of tfchat.yml that are for this root, earliest first. */
export function matchingRules(repo: RepoConfig, { dir, workspace }: RootName): RepoConfig["rules"] {
  return repo.rules.filter(
    (rule) => coversDir(dir, rule.match) && (!rule.workspace || matchesWorkspace(workspace, rule.workspace)),
  );
}

const known = new WeakMap<RepoConfig, Map<string, RootRules>>();

/**
 * What tfchat.yml sets for one root, whatever shares its state: `effectiveRules` adds that. Remembered, because
 * every change in a run asks again for each of its roots.
 */
export function rulesFor(repo: RepoConfig, root: RootName): RootRules {
  const byRoot = known.get(repo) ?? new Map<string, RootRules>();
  const key = `${root.workspace} ${root.dir}`;
  const rules = byRoot.get(key) ?? layered(repo, root);
  known.set(repo, byRoot.set(key, rules));
  return rules;
}

/** A folder is one root in each of its workspaces. */
export function rootsAt(repo: RepoConfig, dir: string): RootName[] {
  const { workspaces } = rulesFor(repo, { dir, workspace: DEFAULT_WORKSPACE });
  return (workspaces.length > 0 ? workspaces : [DEFAULT_WORKSPACE]).map((workspace) => ({ dir, workspace }));
}

function layered(repo: RepoConfig, root: RootName): RootRules {
  const layers: RootKeys[] = [{ converge_apply: repo.converge?.apply }, repo, ...matchingRules(repo, root)];
  const rules = resolve(ROOT_KEYS, layers);
  // A rule that raises approvals must not make a destroy the cheaper plan.
  return withDirname(
    { ...rules, destroy_approvals: Math.max(rules.destroy_approvals, rules.approvals) },
    root.dir,
  );
}

const INPUTS = namesOf(ROOT_KEYS, "input");

/** The rules that bear on what a root is made from, as opposed to who may apply it. */
export function inputRules(rules: RootRules): Partial<RootRules> {
  const inputs = Object.fromEntries(INPUTS.map((name) => [name, rules[name]]));
  if (stepsBeforePlan(rules.steps).length === 0) return inputs;
  return { ...inputs, steps: { ...rules.steps, after_plan: [], before_apply: [], after_apply: [] } };
}
