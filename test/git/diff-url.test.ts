import { expect, test } from "vitest";
import { diffUrl } from "../../src/git/diff-url.ts";

const GITHUB = "https://github.com/acme/infra/compare/a...b";
const GITLAB = "https://gitlab.com/acme/ops/infra/-/compare/a...b";
const AZURE =
  "https://dev.azure.com/acme/My%20Ops/_git/infra/branchCompare?baseVersion=GCa&targetVersion=GCb&_a=files";

test.each([
  ["https://github.com/acme/infra", GITHUB],
  ["https://bot:p@ss:word@GitHub.com/acme/infra.git/", GITHUB],
  ["https://github.com/acme/infra.git?token=secret", GITHUB],
  ["git@github.com:acme/infra.git", GITHUB],
  ["git@github.com-work:acme/infra.git", GITHUB],
  ["ssh://git@ssh.github.com:443/acme/infra.git", GITHUB],
  ["https://oauth2:secret@gitlab.com/acme/ops/infra.git", GITLAB],
  ["git@gitlab.com:acme/ops/infra.git", GITLAB],
  ["https://gitlab.acme.test:8443/ops/infra.git", "https://gitlab.acme.test:8443/ops/infra/-/compare/a...b"],
  ["git@bitbucket.org:acme/infra.git", "https://bitbucket.org/acme/infra/branches/compare/b%0Da#diff"],
  ["https://codeberg.org/acme/infra.git", "https://codeberg.org/acme/infra/compare/a...b"],
  ["https://acme@dev.azure.com/acme/My%20Ops/_git/infra", AZURE],
  ["git@ssh.dev.azure.com:v3/acme/My%20Ops/infra", AZURE],
  ["https://git.acme.test/acme/infra.git", undefined],
  ["https://github.token:12/34@git.acme.test/acme/infra.git", undefined],
  ["https://bot:se/cret@github.com/acme/infra.git", undefined],
  ["/srv/github.com/acme/infra.git", undefined],
  ["file:///srv/acme/infra.git", undefined],
])("%s", (remote, url) => expect(diffUrl(remote, "a", "b")).toBe(url));
