import { expect, test } from "vitest";
import { GeneratedResource } from "../../src/review/imports/generated-resource.ts";
import { likelySecretsIn } from "../../src/review/likely-secrets.ts";

const parsed = (body) => GeneratedResource.parse(`resource "a_b" "c" {\n${body}\n}\n`, "a_b.c")!;
const bodyOf = (resource) => resource.text().replaceAll(/#.*/g, "").replaceAll(/\s+/g, " ").slice(21, -3);
const lineOf = (resource, start) =>
  resource
    .text()
    .split("\n")
    .findIndex((line) => line.startsWith(start)) + 1;

test.each([
  ['name = "n"\nname_prefix = ""', "name ", '"name": conflicts with name_prefix', 'name = "n"'],
  ['zone = "a"\nzone_id = "b"', "zone ", '"zone": conflicts with zone_id', 'zone = "a"'],
  [
    'description = ""\nport = 0',
    "port",
    "expected port to be in the range (1 - 9), got 0",
    'description = ""',
  ],
  ["n = -1\nfailover {\non = null\n}", "failover", 'The argument "failover.0.on" is required', "n = -1"],
  [
    'route = [{\nv4 = "x"\nv6 = ""\n}]',
    "route",
    '"" is not a valid CIDR block',
    'route = [{ v4 = "x" v6 = null }]',
  ],
  [
    "insecure = null\nvalue = null # sensitive\nvalue_wo = null # sensitive",
    "resource",
    '"value": one of `insecure,value,value_wo` must be specified',
    'value = "ignored" lifecycle { ignore_changes = [value] }',
  ],
  [
    'user {\nname = "u"\npassword = null # sensitive\n}',
    "user",
    'The argument "user.0.password" is required',
    'user { name = "u" password = "ignored" } lifecycle { ignore_changes = [user] }',
  ],
])("%j is mended", (body, start, message, mended) => {
  const resource = parsed(body);
  expect(resource.mend([{ line: lineOf(resource, start), message }])).toBe(true);
  expect(bodyOf(resource)).toBe(mended);
});

test("a required value that is no secret is not made up", () => {
  const resource = parsed("engine = null");
  expect(resource.mend([{ line: 1, message: 'The argument "engine" is required' }])).toBe(false);
});

test.each([
  ['text = "a\\n$${hush}"', "lifecycle { ignore_changes = [text] }"],
  [
    'tags = {\nA = "b"\n"c d" = "$${hush}"\n}',
    'tags = { A = "b" } lifecycle { ignore_changes = [tags["c d"]] }',
  ],
  ['tags = {\n"$${hush}" = "b"\n}', "tags = {} lifecycle { ignore_changes = [tags] }"],
  ['env {\njson = jsonencode([{\nx = ["$${hush}"]\n}])\n}', "env { } lifecycle { ignore_changes = [env] }"],
])("the secret in %j is left out", (body, rest) => {
  const resource = parsed(body);
  expect(resource.withhold((text) => /(?<!\$)\$\{hush\}/.test(text))).toBe(true);
  expect(bodyOf(resource)).toBe(rest);
});

test.each([
  { variables: { API_TOKEN: "hunter2" } },
  { definitions: JSON.stringify([{ environment: [{ name: "DB_PASSWORD", value: "hunter2" }] }]) },
  { user_data: "#!/bin/sh\nexport DB_PASS='hunter2'\n" },
  { command: ["serve", "--api-key=hunter2"] },
  { url: "postgres://app:hunter2@db/app" },
  { url: "https://example.com/hook?a=b&token=hunter2" },
  { user_data: 'curl -H "Authorization: Bearer hunter2" https://example.com' },
  { user_data: "register --token hunter2 --name a" },
  { variables: { DB_PASSWORD_PROD: "hunter2" } },
  { variables: { DB_PW: "hunter2" } },
  { variables: { STORAGE: "AccountName=a;AccountKey=hunter2;EndpointSuffix=core.windows.net" } },
])("%j has a secret that no provider marks", (value) => expect(likelySecretsIn(value)).toEqual(["hunter2"]));

test("settings about secrets, and references to them, are none", () => {
  const harmless = {
    http_tokens: "optional",
    creation_token: "shared-files",
    authorization: "NONE",
    DB_SECRET: "arn:aws:secretsmanager:us-east-1:1:secret:db-password",
    secret_id: "db",
    script: "PASSWORD=$(cat /run/password)",
    bypass: "AzureServices",
    PASSWORD_FILE: "/run/password",
    master_password_wo_version: "1",
    login: "docker login --password-stdin registry --token $TOKEN --secret --quiet",
    description: "Checks the Bearer token",
  };
  expect(likelySecretsIn(harmless)).toEqual([]);
});
