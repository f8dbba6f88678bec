import { expect, onTestFinished, test, vi } from "vitest";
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
  ["", "https://git.corp.example/acme/net.git", undefined],
])("with the API at %j, %s is %s", (apiUrl, url, slug) => {
  vi.stubEnv("GITHUB_API_URL", apiUrl);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(configWith({ url }).repos.infra?.github).toBe(slug);
});
