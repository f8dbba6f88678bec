import { Refusal } from "../support/errors.ts";
import { didYouMean } from "../support/nearest.ts";
import { ownerAndNameIn } from "./github-url.ts";
import { repoSchema, type Config, type RepoConfig } from "./schema.ts";

/** The repository that someone named, by key or owner/name, if their channel may use it. */
export function findRepo(
  config: Config,
  typed: string,
  channel: string,
  renamedOnGitHub: Record<string, string> = {},
): RepoConfig {
  const repos = Object.values(config.repos);
  const wanted = typed.toLowerCase();
  const isWanted = (name: string | undefined) => name?.toLowerCase() === wanted;
  const isSlug = (slug: string | undefined) => isWanted(slug) || isWanted(slug && renamedOnGitHub[slug]);
  const certain = repos.filter((repo) => isWanted(repo.name) || isSlug(repo.github));
  const named =
    certain.length > 0 ? certain : repos.filter((repo) => !repo.github && isSlug(ownerAndNameIn(repo.url)));
  const usableHere = (repo: RepoConfig) => repo.channels.includes(channel);

  const [found, ...others] = named.filter(usableHere);
  if (found && others.length > 0) {
    const names = [found, ...others].map((repo) => repo.name).join(", ");
    throw new Refusal(`${typed} is set up more than once. Name one of ${names}.`);
  }
  if (found) return found;

  const remedy = `Ask in one of its channels, or have ${channel} added to its channels in tfchat.yml.`;
  if (named.length > 0) throw new Refusal(`${typed} may not be used in this channel. ${remedy}`);

  const known = repos.filter(usableHere).map((repo) => (typed.includes("/") && repo.github) || repo.name);
  if (known.length > 0)
    throw new Refusal(`There is no repository called ${typed}.${didYouMean(typed, known)}`);
  throw new Refusal(
    `No repository may be used in this channel. Have ${channel} added to a repository's channels in tfchat.yml.`,
  );
}

/** Stands for a repository that has left tfchat.yml, while its last cards are drawn. Nobody may use it. */
export function departedRepo(id: string, name: string): RepoConfig {
  const defaults = repoSchema.omit({ url: true, channels: true, approvers: true }).parse({});
  return { ...defaults, id, name, origin: "", url: "", channels: [], approvers: [] };
}
