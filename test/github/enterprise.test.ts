import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { findRepo } from "../../src/config/repos.ts";
import { GitHub } from "../../src/github/github.ts";
import { Redactor } from "../../src/support/redact.ts";
import { configWith } from "./setup.ts";

test.each([
  ["https://git.corp.example/api/v3", "https://git.corp.example/acme/net.git", "acme/net"],
  ["https://git.corp.example/api/v3/", "https://me:pw@GIT.corp.example:443/acme/net/", "acme/net"],
  ["https://git.corp.example/api/v3", "git@git.corp.example:acme/net.git", "acme/net"],
  ["https://git.corp.example:8443/api/v3", "ssh://git@git.corp.example:122/acme/net", "acme/net"],
  ["https://git.corp.example:8443/api/v3", "https://git.corp.example:8443/acme/net", "acme/net"],
  ["https://api.code.example", "https://code.example/acme/net", "acme/net"],
  ["https://git.corp.example/api/v3", "https://git.corp.example:3000/acme/net", undefined],
  ["https://git.corp.example/api/v3", "https://git.corp.example.org/acme/net", undefined],
  ["https://git.corp.example/api/v3", "git.corp.example/acme/net", undefined],
  [undefined, "https://git.corp.example/acme/net.git", undefined],
])("with the API at %j, %s is %s", (apiUrl, url, slug) => {
  const github = GitHub.from({ apiUrl, token: "unused" }, new Redactor())!;
  expect(github.slugOf(configWith({ url }).repos.infra!)).toBe(slug);
});

test("the Slack role needs no GITHUB_API_URL to come to the workers' config", () => {
  const apiUrl = "https://git.corp.example/api/v3";
  const keys = { url: "git@git.corp.example:acme/net.git", autoplan: true, require: "pr_approved" };
  const ofSlack = configWith(keys);
  expect(findRepo(ofSlack, "Acme/net", "C0INFRA").id).toBe("infra");

  const { text, path } = ofSlack.file;
  expect(parseConfig(text, path, { apiUrl })).toEqual(ofSlack);
  expect(() => parseConfig(text, path, {})).toThrow("autoplan needs a GitHub repository");
});
