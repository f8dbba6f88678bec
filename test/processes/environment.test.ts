import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { Refusal } from "../../src/support/errors.ts";
import { parseConfig } from "../../src/config/load.ts";
import { Redactor } from "../../src/support/redact.ts";
import { engineEnv, reservedVariables } from "../../src/terraform/sandbox/environment.ts";
import { Isolation } from "../../src/terraform/sandbox/isolation.ts";
import { folder, PATH, put, rules, run, scratch } from "./support.ts";
import { HAS_SANDBOX, ISOLATIONS } from "../support/sandbox.ts";

const ALWAYS = { CHECKPOINT_DISABLE: "1", TF_IN_AUTOMATION: "1", TF_INPUT: "0", GIT_TERMINAL_PROMPT: "0" };
const BOT = {
  SLACK_BOT_TOKEN: "xoxb-planted",
  SLACK_APP_TOKEN: "xapp-planted",
  SLACK_SIGNING_SECRET: "signing-planted",
  GITHUB_TOKEN: "github-planted",
  GITHUB_APP_PRIVATE_KEY: "app-key-planted",
  GITHUB_WEBHOOK_SECRET: "webhook-planted",
  REDIS_URL: "redis://:planted@127.0.0.1",
  TFCHAT_SECRET_KEY: "storage-planted",
};
const KEYS = {
  AWS_ACCESS_KEY_ID: "AKIAAMBIENT",
  AWS_SECRET_ACCESS_KEY: "/ambient-key",
  AWS_SESSION_TOKEN: "session-1",
};
const envOf = (botEnv, keys, phase = "plan") =>
  engineEnv({ botEnv: { ...BOT, ...botEnv }, rules: rules(keys), phase });
const filled = (names) => Object.fromEntries(names.split(/\s+/).map((name) => [name, `value of ${name}`]));

test("only the allow-list is inherited", () => {
  const passed =
    filled(`PATH HOME LC_ALL GOGC HTTPS_PROXY no_proxy SSL_CERT_FILE TF_VAR_region TF_TOKEN_example_test
    TF_CLI_CONFIG_FILE AWS_PROFILE AWS_EC2_METADATA_DISABLED AWS_ENDPOINT_URL_S3 AWS_CONTAINER_CREDENTIALS_RELATIVE_URI
    GOOGLE_IMPERSONATE_SERVICE_ACCOUNT CLOUDSDK_CORE_PROJECT ARM_USE_MSI AZURE_CLIENT_ID IDENTITY_ENDPOINT KUBECONFIG`);
  const dropped = filled(`TF_CLI_ARGS TF_CLI_ARGS_apply TF_WORKSPACE TF_LOG TF_LOG_PATH TF_DATA_DIR TF_INPUT
    TF_PLUGIN_CACHE_DIR TG_TF_PATH GIT_DIR GIT_SSH_COMMAND SSH_AUTH_SOCK NODE_OPTIONS DATABASE_URL GH_TOKEN`);
  const copy = { TF_VAR_slack: `Bearer ${BOT.SLACK_BOT_TOKEN}` };
  expect(envOf({ ...passed, ...dropped, ...copy }).env).toEqual({ ...passed, ...ALWAYS });
});

describe("configured variables", () => {
  const keys = {
    env: { ROLE: "any", TF_CLI_ARGS_plan: "-parallelism=4", TF_INPUT: "1" },
    plan_env: { ROLE: "reader" },
    apply_env: { ROLE: "${WRITER}-${WRITER}", TEMPLATE: "$${WRITER} $WRITER ${var.x}" },
  };

  test("a plan has its own, and needs none of the apply's", () => {
    expect(envOf({}, keys).env).toEqual({ ROLE: "reader", TF_CLI_ARGS_plan: "-parallelism=4", ...ALWAYS });
  });

  test("references are filled once from the worker, and are secret", () => {
    const { env, secrets } = envOf({ WRITER: "$& ${HOME}" }, keys, "apply");
    expect(env).toMatchObject({ ROLE: "$& ${HOME}-$& ${HOME}", TEMPLATE: "${WRITER} $WRITER ${var.x}" });
    expect(secrets).toEqual(["$& ${HOME}"]);
  });

  test.each([
    [{}, "ROLE in tfchat.yml needs WRITER, which is not set"],
    [{ WRITER: "" }, "needs WRITER, which is empty"],
    [{ WRITER: BOT.GITHUB_TOKEN }, "the bot's own GITHUB_TOKEN"],
  ])("a worker with %j is refused", (botEnv, message) => {
    expect(() => envOf(botEnv, keys, "apply")).toThrow(Refusal);
    expect(() => envOf(botEnv, keys, "apply")).toThrow(message);
  });

  test.each(Object.keys(BOT))("naming %s is refused", (name) => {
    expect(() => envOf({}, { env: { X: `\${${name}}` } })).toThrow(`the bot's own ${name}`);
  });

  test("the GitHub provider can have a token of its own", () => {
    const { env } = envOf(
      { PROVIDER_TOKEN: "another-token" },
      { env: { GITHUB_TOKEN: "${PROVIDER_TOKEN}" } },
    );
    expect(env.GITHUB_TOKEN).toBe("another-token");
  });
});

test("credentials are secrets, and ordinary settings are not", () => {
  const plain = filled(`AWS_REGION AWS_PROFILE AWS_WEB_IDENTITY_TOKEN_FILE GOOGLE_APPLICATION_CREDENTIALS
    ARM_CLIENT_ID AWS_CONTAINER_CREDENTIALS_FULL_URI TF_VAR_key_name TF_VAR_secret_name`);
  const secret = {
    ...KEYS,
    ...filled("ARM_CLIENT_SECRET ARM_SAS_TOKEN TF_TOKEN_example_name TF_VAR_db_password"),
  };
  const GOOGLE_CREDENTIALS = JSON.stringify({ private_key: "BEGIN\nkey-material\nEND" });
  const botEnv = {
    ...plain,
    ...secret,
    GOOGLE_CREDENTIALS,
    HTTPS_PROXY: "http://me:proxy%40pass@127.0.0.1:1",
  };
  const redactor = new Redactor().add(envOf(botEnv, { env: { DD_API_KEY: "literal-key" } }).secrets);
  for (const value of Object.values(plain)) expect(redactor.scrub(value)).toBe(value);
  for (const value of [...Object.values(secret), "key-material", "proxy@pass", "literal-key"]) {
    expect(redactor.scrub(value)).toBe("(sensitive)");
  }
});

describe("configured credentials are not shadowed", () => {
  const IRSA = { AWS_ROLE_ARN: "base", AWS_WEB_IDENTITY_TOKEN_FILE: "/token" };
  const REGION = { AWS_REGION: "eu-west-1" };

  test.each([
    [{ ...KEYS, ...IRSA, ...REGION }, { AWS_PROFILE: "prod" }, REGION],
    [{ ...KEYS, AWS_PROFILE: "dev" }, { AWS_ACCESS_KEY_ID: "a", AWS_SECRET_ACCESS_KEY: "b" }, {}],
    [{ ...KEYS, ...IRSA }, { AWS_ROLE_ARN: "prod" }, { AWS_WEB_IDENTITY_TOKEN_FILE: "/token" }],
    [KEYS, { ...REGION, AWS_PROFILE: "" }, KEYS],
    [
      { GOOGLE_CREDENTIALS: "{}", GOOGLE_OAUTH_ACCESS_TOKEN: "t" },
      { GOOGLE_APPLICATION_CREDENTIALS: "/key" },
      {},
    ],
    [
      { GOOGLE_CREDENTIALS: "{}" },
      { GOOGLE_IMPERSONATE_SERVICE_ACCOUNT: "prod" },
      { GOOGLE_CREDENTIALS: "{}" },
    ],
    [{ ARM_CLIENT_SECRET: "s", ARM_TENANT_ID: "t" }, { ARM_USE_OIDC: "true" }, { ARM_TENANT_ID: "t" }],
    [{ ARM_CLIENT_SECRET: "s" }, { ARM_USE_CLI: false }, { ARM_CLIENT_SECRET: "s" }],
  ])("of %j, configuring %j keeps %j", (ambient, env, kept) => {
    expect(envOf(ambient, { env }).env).toEqual({ ...kept, ...rules({ env }).env, ...ALWAYS });
  });

  test("a plan's read-only profile wins over keys in env", () => {
    expect(envOf({}, { env: KEYS, plan_env: { AWS_PROFILE: "read" } }).env).toEqual({
      AWS_PROFILE: "read",
      ...ALWAYS,
    });
  });
});

test("linting can download modules, and has no other credentials", () => {
  const botEnv = {
    ...KEYS,
    ...filled("ARM_CLIENT_SECRET KUBECONFIG TF_VAR_password"),
    REGISTRY: "registry-token",
  };
  const env = {
    AWS_PROFILE: "dev",
    DD_API_KEY: "k",
    CF: "${UNSET}",
    TF_TOKEN_example_test: "${REGISTRY}",
    STAGE: "dev",
  };
  expect(envOf(botEnv, { env, apply_env: { MORE: "x" } }, "lint")).toEqual({
    env: {
      TF_TOKEN_example_test: "registry-token",
      STAGE: "dev",
      AWS_EC2_METADATA_DISABLED: "true",
      ...ALWAYS,
    },
    secrets: ["registry-token"],
  });
});

test("a credential that one rule hands on is not inherited by the others", () => {
  const apply_env = {
    AWS_SECRET_ACCESS_KEY: "${AWS_WRITE_SECRET}",
    AWS_SESSION_TOKEN: "${AWS_SECURITY_TOKEN}",
    AWS_DEFAULT_REGION: "${AWS_REGION}",
  };
  const infra = { url: "/srv/infra", channels: "C1", approvers: "U1", rules: [{ match: "prod", apply_env }] };
  const reserved = reservedVariables(parseConfig(JSON.stringify({ repos: { infra } }), "tfchat.yml"));
  const botEnv = filled("AWS_WRITE_SECRET AWS_SECURITY_TOKEN AWS_REGION");
  const envIn = (phase) =>
    engineEnv({ botEnv, rules: { env: {}, plan_env: {}, apply_env }, phase, reserved }).env;
  expect(envIn("plan")).toEqual({ ...ALWAYS, ...filled("AWS_SECURITY_TOKEN AWS_REGION") });
  expect(envIn("apply").AWS_SECRET_ACCESS_KEY).toBe(botEnv.AWS_WRITE_SECRET);
});

test("the secrets in credential files are known, and their other settings stay readable", () => {
  const at = scratch();
  put(
    at("home/.aws/credentials"),
    "[prod]\r\nAWS_SECRET_ACCESS_KEY = aws/secret+key\r\nregion = eu-west-1\r\n",
  );
  put(
    at("home/.aws/config"),
    `web_identity_token_file = ${put(at("jwt"), "header.body.mark\n")}
ca_bundle = ${put(at("ca"), "a public certificate")}`,
  );
  put(at("home/.terraformrc"), 'credentials "example.test" { token = "registry-token" }');
  const google = { private_key: "BEGIN\ngoogle-key\n", token_uri: "https://example.test/token" };
  const { secrets } = envOf({
    HOME: at("home"),
    AWS_PROFILE: "prod",
    GOOGLE_APPLICATION_CREDENTIALS: put(at("google.json"), JSON.stringify(google)),
    KUBECONFIG: put(
      at("kube"),
      "users:\n- user:\n    token: 'kube token'\n    client-key-data: a2V5LWRhdGE=\n",
    ),
    ARM_CLIENT_SECRET_FILE_PATH: put(at("arm"), "azure-secret\n"),
    ARM_OIDC_TOKEN_FILE_PATH: at("absent"),
  });
  expect(secrets.toSorted()).toEqual([
    google.private_key,
    "a2V5LWRhdGE=",
    "aws/secret+key",
    "azure-secret",
    "header.body.mark",
    "kube token",
    "registry-token",
  ]);
});

test.each(ISOLATIONS)("variables and files reach real Terraform (isolation: %s)", async (mode) => {
  const at = scratch();
  const work = folder(at("work"));
  const fileNames = `AWS_WEB_IDENTITY_TOKEN_FILE AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE AWS_CA_BUNDLE KUBECONFIG
    GOOGLE_APPLICATION_CREDENTIALS AZURE_FEDERATED_TOKEN_FILE ARM_OIDC_TOKEN_FILE_PATH ARM_CLIENT_CERTIFICATE_PATH`;
  const names = fileNames.split(/\s+/);
  const files = Object.fromEntries(names.map((name) => [name, put(at("secrets", name), name)]));
  put(at("home/.aws/credentials"), "[prod]");
  const variables = {
    ...KEYS,
    ...files,
    ...filled(
      "AWS_PROFILE AWS_ROLE_ARN GOOGLE_PROJECT GOOGLE_OAUTH_ACCESS_TOKEN ARM_CLIENT_ID ARM_CLIENT_SECRET",
    ),
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONTAINER_CREDENTIALS_FULL_URI: "http://127.0.0.1:1/unused",
  };
  put(
    at("work/main.tf"),
    `variable "db-name" {}
     variable "files" { type = list(string) }
     output "seen" { value = concat([var.db-name, file("~/.aws/credentials")], [for path in var.files : file(path)]) }
     resource "terraform_data" "env" {
       provisioner "local-exec" { command = "env > env.txt" }
     }`,
  );
  const { env } = envOf(
    { ...variables, PATH, HOME: at("home"), TF_WORKSPACE: "stray", TF_CLI_ARGS: "-nonsense", DB: "orders" },
    { env: { "TF_VAR_db-name": "${DB}", TF_VAR_files: JSON.stringify(Object.values(files)) } },
    "apply",
  );
  const isolation = await Isolation.probe(mode, { env: { PATH }, hidden: [] });
  const apply = { file: "terraform", args: ["apply", "-auto-approve"], cwd: work, env };
  const result = await run(at("launch"), isolation.wrap(apply, { writable: [work], readable: [] }));
  expect(result).toMatchObject({ code: 0, stderr: "" });

  const { outputs } = JSON.parse(readFileSync(at("work/terraform.tfstate"), "utf8"));
  expect(outputs.seen.value).toEqual(["orders", "[prod]", ...names]);
  const seen = readFileSync(at("work/env.txt"), "utf8");
  for (const pair of Object.entries(variables)) expect(seen.split("\n")).toContain(pair.join("="));
  expect(seen).not.toContain("planted");
});

test.runIf(HAS_SANDBOX)(
  "the provider mirror that a CLI config names is found inside bubblewrap",
  async () => {
    const at = scratch();
    const work = folder(at("work"));
    const platform = `linux_${process.arch === "x64" ? "amd64" : process.arch}`;
    put(at("mirror/example.test/acme/thing/1.0.0", platform, "terraform-provider-thing"), "", 0o755);
    put(
      at("work/main.tf"),
      `terraform {\n required_providers {\n thing = { source = "example.test/acme/thing" }\n}\n}`,
    );
    const config = put(
      at("cli.tfrc"),
      `provider_installation {\n filesystem_mirror { path = "${at("mirror")}" }\n}`,
    );
    const { env } = envOf({ PATH, HOME: at("home"), TF_CLI_CONFIG_FILE: config });
    const isolation = await Isolation.probe("bubblewrap", { env: { PATH }, hidden: [] });
    const init = { file: "terraform", args: ["init"], cwd: work, env };
    const result = await run(at("launch"), isolation.wrap(init, { writable: [work], readable: [] }));
    expect(result).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Installed example.test/acme/thing"),
    });
  },
);
