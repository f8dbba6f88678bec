import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { credentialEnv } from "../../src/git/credentials.ts";
import { serveGit } from "../support/git-http.ts";
import { HttpBackend } from "../support/http-backend.ts";
import { Repository, type Files } from "../support/repository.ts";

/** A repository of modules, tagged v1.0.0, that only `gitEnv` can fetch. */
export async function privateModule(files: Files) {
  const library = repository(files);
  library.git("tag", "v1.0.0", "main");
  const server = await serveGit(library);
  onTestFinished(() => server.close());
  return { library, server, gitEnv: credentialEnv(server) };
}

export function repository(files: Files): Repository {
  const made = new Repository(files);
  onTestFinished(() => made.remove());
  return made;
}

export async function httpBackend(): Promise<HttpBackend> {
  const backend = await HttpBackend.start();
  onTestFinished(() => backend.close());
  return backend;
}

export function filesBelow(dir: string): string[] {
  return readdirSync(dir, { withFileTypes: true }).flatMap((entry) => {
    const path = join(dir, entry.name);
    return entry.isDirectory() ? filesBelow(path) : entry.isFile() ? [path] : [];
  });
}

export function filesHolding(dir: string, text: string): string[] {
  return filesBelow(dir).filter((path) => readFileSync(path).includes(text));
}
