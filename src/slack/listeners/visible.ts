import { adminsOf, approversIn, plannersIn } from "../../config/people.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { isAmong } from "../../runs/people.ts";
import { code, inChannel, listOf, say, type Phrase } from "../../runs/phrase.ts";
import type { Run } from "../../runs/run.ts";
import { unfinishedRuns } from "../../store/run-lists.ts";
import { findRun } from "../../store/runs.ts";
import { Refusal } from "../../support/errors.ts";
import { didYouMean } from "../../support/nearest.ts";
import type { Membership } from "../directory.ts";
import type { SlackServices } from "../services.ts";
import type { Caller } from "./caller.ts";

const MOST_POINTERS = 10;

export function reposIn({ config }: SlackServices, channel: string): RepoConfig[] {
  return Object.values(config.repos).filter((repo) => repo.channels.includes(channel));
}

export function isVisible(slack: SlackServices, run: Run, channel: string): boolean {
  return (
    slack.config.repos[run.repo] !== undefined &&
    (run.channel === channel || reposIn(slack, channel).some((repo) => repo.id === run.repo))
  );
}

export async function visibleRun(slack: SlackServices, typed: string, caller: Caller): Promise<Run> {
  const run = await findRun(slack.store, typed.toLowerCase());
  if (run && isVisible(slack, run, caller.channel)) return run;
  const open = (await openRuns(slack, caller)).map(({ id }) => id);
  throw new Refusal(
    `There is no run ${typed} in this channel.${didYouMean(typed, open)} /tf status lists the open ones.`,
  );
}

export async function openRuns(slack: SlackServices, { channel }: Caller): Promise<Run[]> {
  return (await unfinishedRuns(slack.store)).filter((run) => isVisible(slack, run, channel));
}

function namedIn({ config }: SlackServices, repo: RepoConfig): string[] {
  return [...adminsOf(config, repo), ...plannersIn(repo), ...approversIn(repo)];
}

/** Adds to `unread` the channels on which a no depends. */
async function mayUse(
  slack: SlackServices,
  repo: RepoConfig,
  user: string,
  { groups, unread }: Membership,
): Promise<boolean> {
  if (isAmong(user, namedIn(slack, repo), groups)) return true;
  if (repo.planners) return false;
  const isMember = await Promise.all(
    repo.channels.map((channel) => slack.directory.isInChannel(user, channel)),
  );
  if (isMember.includes(true)) return true;
  unread.push(
    ...repo.channels.filter((channel, at) => isMember[at] === undefined && !unread.includes(channel)),
  );
  return false;
}

/** The repositories that a person may use, in whichever channel. */
export async function accessOf(
  slack: SlackServices,
  user: string,
): Promise<{ repos: RepoConfig[]; membership: Membership }> {
  const all = Object.values(slack.config.repos);
  const membership = await slack.directory.glance(all.flatMap((repo) => namedIn(slack, repo)));
  const usable = await Promise.all(all.map((repo) => mayUse(slack, repo, user, membership)));
  return { repos: all.filter((_, index) => usable[index]), membership };
}

/** An empty answer speaks only for this channel's repositories, so it says where to ask about the caller's others. */
export async function noneHere(
  slack: SlackServices,
  { user, channel }: Caller,
  none: Phrase,
): Promise<Phrase> {
  const here = reposIn(slack, channel);
  if (here.length === Object.keys(slack.config.repos).length) return none;
  const others = (await accessOf(slack, user)).repos.filter((repo) => !here.includes(repo));
  const pointers = others
    .slice(0, MOST_POINTERS)
    .flatMap(({ name, channels }) => say` Ask about ${code(name)} in ${listOf(channels.map(inChannel), 3)}.`);
  if (here.length > 0)
    return say`${none} That covers only ${listOf(here.map(({ name }) => code(name)))}.${pointers}`;
  const remedy = say` Ask in a repository's channel, or have an operator add this one to ${code("channels")} in tfchat.yml.`;
  return say`No repository may be used in this channel.${others.length > 0 ? pointers : remedy}`;
}
