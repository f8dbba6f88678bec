import { onTestFinished } from "vitest";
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
