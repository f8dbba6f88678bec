import { onTestFinished } from "vitest";
import { commitFiles, pushOnce } from "../../src/git/push.ts";
import { serveGit } from "../support/git-http.ts";
import { Repository, type Files } from "../support/repository.ts";

export function repository(files?: Files) {
  const repo = new Repository(files);
  onTestFinished(() => repo.remove());
  return repo;
}

export async function served(repo: Repository, token?: string) {
  const remote = await serveGit(repo, token);
  onTestFinished(() => remote.close());
  return remote;
}

export async function pushFiles(mirror, { branch, ...edit }) {
  await mirror.ensure([edit.parent]);
  const commit = await commitFiles(mirror, edit);
  await pushOnce(mirror, { branch, commit, parent: edit.parent });
  return commit;
}
