import { rulesFor } from "../config/rules.ts";
import type { RepoConfig } from "../config/schema.ts";
import { isAmong, type Groups } from "../runs/people.ts";
import { listOf, person, say, type Phrase } from "../runs/phrase.ts";

export function plannersIn(repo: RepoConfig): string[] {
  return [repo, ...repo.rules].flatMap((layer) => layer.planners ?? []);
}

export function whyNotPlanner(
  repo: RepoConfig,
  dir: string,
  user: string,
  groups: Groups,
): Phrase | undefined {
  const { planners } = rulesFor(repo, dir);
  if (!planners || isAmong(user, planners, groups)) return undefined;
  return say`Only ${listOf(planners.map(person))} may plan this root.`;
}

export function approversIn(repo: RepoConfig): string[] {
  return [repo, ...repo.rules].flatMap((layer) => layer.approvers ?? []);
}
