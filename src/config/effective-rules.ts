import { isAbsolute } from "node:path";
import { conditionKey } from "../runs/approval-rules.ts";
import { rootLabel } from "../runs/names.ts";
import type { Sharer } from "../runs/state.ts";
import { hashOf } from "../support/hash.ts";
import { namesOf } from "./key.ts";
import { ROOT_KEYS } from "./root-keys.ts";
import { coversDir, matchesWorkspace, matchingRules, rulesFor, type RootRules } from "./rules.ts";
import type { Config, RepoConfig } from "./schema.ts";

export interface EffectiveRules extends RootRules {
  /** The root's own rules, then those of each root that shares its state. An approval must satisfy all. */
  each: [RootRules, ...RootRules[]];
  /** The names of those other roots. */
  sharedWith: string[];
  /** Why the rules of these roots cannot all be followed. Such a root is not planned. */
  conflict?: string;
  /** Of how a plan is checked and run. A plan with another digest is made again. */
  digest: string;
}

interface Root {
  repo: RepoConfig;
  name: Sharer;
  rules: RootRules;
}

const REPLANS = namesOf(ROOT_KEYS, "replans");
const SHARED = namesOf(ROOT_KEYS, "shared");

const alone = new WeakMap<RootRules, EffectiveRules>();

/** The rules in force for a root, from its folder, its workspace and the other roots that share its state. */
export function effectiveRules(
  config: Config,
  repo: RepoConfig,
  root: Omit<Sharer, "repo">,
  sharers: Sharer[] = [],
): EffectiveRules {
  const own = { repo, name: { ...root, repo: repo.id }, rules: rulesFor(repo, root) };
  const others = sharers.flatMap((name): Root[] => {
    const owner = config.repos[name.repo];
    return owner ? [{ repo: owner, name, rules: rulesFor(owner, name) }] : [];
  });
  const binding = others.filter((other) => !other.name.former || hasRuleOfItsOwn(other, own));
  if (binding.length > 0) return combined(config, own, binding);
  const rules = alone.get(own.rules) ?? combined(config, own, []);
  alone.set(own.rules, rules);
  return rules;
}

/** A renamed folder's rules go on holding for its state until the operator has moved or removed them. */
function hasRuleOfItsOwn(other: Root, own: Root): boolean {
  const mine = matchingRules(own.repo, own.name);
  return (
    other.repo !== own.repo || matchingRules(other.repo, other.name).some((rule) => !mine.includes(rule))
  );
}

function combined(config: Config, own: Root, others: Root[]): EffectiveRules {
  const merged = SHARED.map((name) => {
    const shared = ROOT_KEYS[name].shared as (own: unknown, sharer: unknown) => unknown;
    return [
      name,
      others.reduce<unknown>((value, other) => shared(value, other.rules[name]), own.rules[name]),
    ];
  });
  const rules: RootRules = { ...own.rules, ...(Object.fromEntries(merged) as Partial<RootRules>) };
  const conflict = others.map((other) => conflictBetween(own, other)).find(Boolean);
  const withGlobals = ({ rules: one }: Root) => ({
    ...one,
    break_glass: [...config.break_glass, ...one.break_glass],
  });
  // A plan is judged by these when it is made. Who approves is looked up afresh each time.
  const conditions = [...new Set(rules.approval_rules.map(conditionKey))].toSorted();
  return {
    ...rules,
    each: [withGlobals(own), ...others.map(withGlobals)],
    sharedWith: others.map((other) => labelOf(other, own)),
    conflict,
    digest: hashOf([REPLANS.map((name) => rules[name]), conflict !== undefined, ...conditions]).slice(0, 32),
  };
}

function labelOf({ repo, name }: Root, seenFrom: Root): string {
  return repo === seenFrom.repo ? rootLabel(name) : `${repo.name} ${rootLabel(name)}`;
}

function conflictBetween(own: Root, other: Root): string | undefined {
  const shares = `${rootLabel(own.name)} shares its state with ${labelOf(other, own)}`;
  const { pool, after, after_workspace, policies } = other.rules;

  const overridesPool = other.name.former && matchingRules(own.repo, own.name).some((rule) => rule.pool);
  if (pool !== own.rules.pool && !overridesPool)
    return `${shares}, whose pool is ${pool} and not ${own.rules.pool}. Give both the same pool in tfchat.yml, or give this root a state of its own.`;

  // No root waits for itself, so this one would change the other's state with nothing applied first.
  const comesFirst = ({ dir, workspace }: Sharer) => ({
    byFolder: other.repo === own.repo && coversDir(dir, after),
    byWorkspace: matchesWorkspace(workspace, after_workspace),
  });
  const [mine, its] = [comesFirst(own.name), comesFirst(other.name)];
  if ((mine.byFolder && !its.byFolder) || (mine.byWorkspace && !its.byWorkspace))
    return `${shares}, which is promoted after it. Give each a state of its own.`;
  if (other.repo === own.repo) return undefined;

  // These name folders of the other repository, which mean nothing in this one.
  const unmet = [
    ...after.filter((glob) => !own.rules.after.includes(glob)),
    ...after_workspace.filter((glob) => !own.rules.after_workspace.includes(glob)),
    ...policies.filter((path) => !isAbsolute(path) && !own.rules.policies.includes(path)),
  ];
  return unmet.length > 0
    ? `${shares}, whose promotion or policies (${unmet.join(", ")}) cannot be checked from this repository. Plan it there, or give this root the same rules.`
    : undefined;
}
