// What `tfchat init --from-atlantis` reads, and what it adds to the starter config.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { githubRepositoryIn } from "../../config/github-url.ts";
import { Folders } from "../../discovery/folders.ts";
import { LocalClone } from "../../git/local-clone.ts";
import { Refusal } from "../../support/errors.ts";
import type { Answers, Translated } from "../init-template.ts";
import { readRepoFile, readServerFile, type RepoFile } from "./files.ts";
import { repositoryId, serverFor, type Server } from "./server.ts";
import { translate } from "./translate.ts";
import { configLines, reportLines } from "./wording.ts";

export interface Migration {
  /** That of the clone which holds atlantis.yaml. */
  url: string | undefined;
  translate(answers: Pick<Answers, "url" | "approvers" | "production">): Promise<Translated>;
}

const isFolder = (path: string) => statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;

/** Undefined if the folder is in no clone. */
function urlOf(folder: string): Promise<string | undefined> {
  return LocalClone.at(folder, async (clone) => {
    const origin = (await clone.originUrl()) ?? ".";
    // A token in a clone's URL does not belong in tfchat.yml.
    return origin.startsWith(".")
      ? resolve(clone.path, origin)
      : origin.replace(/(?<=^https?:\/\/)[^/]*@/, "");
  }).catch((error: unknown) => {
    if (error instanceof Refusal) return undefined;
    throw error;
  });
}

/** A repository needs no atlantis.yaml, and the server may name another file. */
async function fileIn(folder: string, { entry }: Server): Promise<RepoFile> {
  const path = join(folder, entry.repo_config_file ?? "atlantis.yaml");
  return existsSync(path) ? readRepoFile(path) : {};
}

/** Reads the files at once, so that a mistake in them comes before any question. `path` may be a clone's folder. */
export async function startMigration(path: string, serverPath: string | undefined): Promise<Migration> {
  const given = isFolder(path) ? undefined : await readRepoFile(path);
  const serverFile = serverPath === undefined ? undefined : await readServerFile(serverPath);
  const folder = given ? dirname(path) : path;
  const url = await urlOf(folder);

  async function translateWith(answers: Parameters<Migration["translate"]>[0]): Promise<Translated> {
    const local = answers.url.replace(/^file:\/\//, "");
    if (!isFolder(local) && url === undefined) {
      throw new Refusal(
        `${path} is not in a clone, and the translation needs the repository's folders. Put it in one, or give a clone's path as --url.`,
      );
    }
    return LocalClone.at(isFolder(local) ? local : folder, async (clone) => {
      const remote = isFolder(local) ? ((await clone.originUrl()) ?? "") : answers.url;
      const id = repositoryId(remote);
      const github = githubRepositoryIn(remote, process.env.GITHUB_API_URL);
      const defaultBranch = await clone.defaultBranch();
      const server = serverFor(serverFile, id, defaultBranch);
      const wanted = server.entry.repo_config_file;
      if (given && wanted && basename(wanted) !== basename(path))
        throw new Refusal(`The server's repo_config_file is ${wanted}. Give that file to --from-atlantis.`);
      const translation = await translate({
        ...answers,
        file: given ?? (await fileIn(folder, server)),
        server,
        folders: await Folders.of(await clone.tree(await clone.commitOf("HEAD"))),
        id,
        defaultBranch,
        isOnGitHub: github !== undefined,
      });
      if (github && remote !== answers.url) translation.keys = { github, ...translation.keys };
      return { config: configLines(translation), report: reportLines(translation) };
    });
  }
  return { url, translate: translateWith };
}
