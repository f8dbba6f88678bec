import { onTestFinished } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { GitHub } from "../../src/github/github.ts";
import { Redactor } from "../../src/support/redact.ts";
import { GitHubStandIn } from "../support/github-stand-in.ts";
import type { Repository } from "../support/repository.ts";

export const SLUG = "acme/infra";

/** A stand-in with one repository, and the real client pointed at it. */
export async function connect({
  auth = "token",
  patience = {},
  git = undefined as Repository | undefined,
} = {}) {
  const hub = await GitHubStandIn.start();
  onTestFinished(() => hub.stop());
  const repo = hub.addRepository(SLUG, git);
  const redactor = new Redactor();
  const credentials = auth === "app" ? { app: hub.app } : { token: hub.token };
  const github = GitHub.from({ apiUrl: hub.apiUrl, ...credentials }, redactor, { backoff: 1, ...patience })!;
  const count = (pattern: RegExp) => hub.requests.filter((line) => pattern.test(line)).length;
  return { hub, repo, redactor, github, count };
}

/** A config whose one repository, `infra`, has these keys. */
export function configWith(keys = {}) {
  const infra = {
    url: `https://github.com/${SLUG}.git`,
    channels: "C0INFRA",
    approvers: ["U0A", "U0B"],
    ...keys,
  };
  return parseConfig(JSON.stringify({ repos: { infra } }), "tfchat.yml");
}
