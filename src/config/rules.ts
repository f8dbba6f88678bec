import picomatch from "picomatch";
import type { CheckLevels, Config, RepoConfig, RootKeys } from "./schema.ts";

/** Keys whose absence means something that no value could say. */
type Optional = "planners" | "version" | "allowed_providers" | "drift_channel";

export type RootRules = Required<Omit<RootKeys, Optional | "checks">> &
  Pick<RootKeys, Optional> & { checks: CheckLevels };

export const DEFAULT_POOL = "default";

const DEFAULT_CHECKS: CheckLevels = {
  fmt: "warn",
  validate: "block",
  tflint: "off",
  lock_file: "warn",
  pinning: "warn",
  conflict_markers: "block",
  policies: "block",
};

export function poolsIn(config: Config): string[] {
  const layers = Object.values(config.repos).flatMap((repo) => [
    { pool: repo.pool ?? DEFAULT_POOL },
    ...repo.rules,
  ]);
  return [...new Set(layers.flatMap((layer) => layer.pool ?? []))];
}

/** The repository's own folder is ".", which only `**` and "." match. */
export function matchesDir(dir: string, globs: readonly string[]): boolean {
  return globs.some((glob) => glob === "**" || glob === dir || picomatch.isMatch(dir, glob, { dot: true }));
}

/** As matchesDir, but a plain directory also stands for every root beneath it, as it does in a command. */
export function coversDir(dir: string, globs: readonly string[]): boolean {
  return matchesDir(dir, globs) || globs.some((glob) => dir.startsWith(`${glob}/`));
}

const known = new WeakMap<RepoConfig, Map<string, RootRules>>();

/** Remembered, because every change in a run asks again for each of its roots. */
export function rulesFor(repo: RepoConfig, dir: string): RootRules {
  const byDir = known.get(repo) ?? new Map<string, RootRules>();
  const rules = byDir.get(dir) ?? layered(repo, dir);
  known.set(repo, byDir.set(dir, rules));
  return rules;
}

/** The repository's keys, then each matching rule's. Variables and checks merge by name; the rest replace. */
function layered(repo: RepoConfig, dir: string): RootRules {
  const layers: RootKeys[] = [repo, ...repo.rules.filter((rule) => coversDir(dir, rule.match))];
  const last = <K extends keyof RootKeys>(key: K): RootKeys[K] =>
    layers.findLast((layer) => layer[key] !== undefined)?.[key];
  const merged = (key: "env" | "plan_env" | "apply_env") =>
    Object.fromEntries(layers.flatMap((layer) => Object.entries(layer[key] ?? {})));
  const approvals = last("approvals") ?? 1;
  return {
    planners: last("planners"),
    approvers: last("approvers") ?? repo.approvers,
    approvals,
    destroy_approvals: Math.max(last("destroy_approvals") ?? 0, approvals),
    self_approval: last("self_approval") ?? false,
    break_glass: last("break_glass") ?? [],
    apply_from: last("apply_from") ?? "any_branch",
    require: last("require") ?? [],
    after: last("after") ?? [],
    depends_on: last("depends_on") ?? [],
    engine: last("engine") ?? "terraform",
    version: last("version"),
    workspaces: last("workspaces") ?? [],
    var_files: last("var_files") ?? [],
    backend_config: last("backend_config") ?? [],
    init_args: last("init_args") ?? [],
    plan_args: last("plan_args") ?? [],
    apply_args: last("apply_args") ?? [],
    env: merged("env"),
    plan_env: merged("plan_env"),
    apply_env: merged("apply_env"),
    pool: last("pool") ?? DEFAULT_POOL,
    mounts: last("mounts") ?? [],
    allowed_providers: last("allowed_providers"),
    plan_timeout_minutes: last("plan_timeout_minutes") ?? 30,
    apply_timeout_minutes: last("apply_timeout_minutes") ?? 180,
    checks: layers.reduce((levels, layer) => ({ ...levels, ...layer.checks }), DEFAULT_CHECKS),
    policies: last("policies") ?? [],
    data_loss_types: last("data_loss_types") ?? [],
    push_fixes: last("push_fixes") ?? false,
    platforms: last("platforms") ?? [],
    drift_channel: last("drift_channel"),
    converge_apply: last("converge_apply") ?? repo.converge?.apply ?? "ask",
  };
}
