import { unescape } from "node:querystring";
import picomatch from "picomatch";
import type { RootRules } from "../../config/rules.ts";
import type { Config } from "../../config/schema.ts";
import { Refusal } from "../../support/errors.ts";
import { credentialSecrets } from "./credential-files.ts";
import { overlay, signsIn } from "./credential-precedence.ts";

type Env = Record<string, string>;

const anyOf = (globs: string) => {
  const matches = picomatch(globs.trim().split(/\s+/));
  return (name: string) => matches(name);
};

/** What any command needs to run, and to reach registries. */
const isBasic = anyOf(`
  PATH HOME USER LOGNAME TMPDIR TZ LANG LC_* GO{GC,MEMLIMIT,MAXPROCS}
  {HTTP,HTTPS,ALL,NO}_PROXY {http,https,all,no}_proxy
  SSL_CERT_{FILE,DIR} {CURL,REQUESTS}_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_{CAINFO,CAPATH}
  TF_CLI_CONFIG_FILE TF_TOKEN_* TF_REGISTRY_* TF_PROVIDER_DOWNLOAD_RETRY TFLINT_PLUGIN_DIR`);
const isCloud = anyOf(`
  AWS_* GOOGLE_* GCLOUD_* CLOUDSDK_* GCE_METADATA_* ARM_* AZURE_* MSI_{ENDPOINT,SECRET}
  IDENTITY_{ENDPOINT,HEADER,SERVER_THUMBPRINT} IMDS_ENDPOINT ACTIONS_ID_TOKEN_REQUEST_* KUBECONFIG KUBE_*`);
const isInherited = (name: string) => isBasic(name) || isCloud(name) || name.startsWith("TF_VAR_");
/** Given only when configured: the worker's own are the bot's access to the repository. */
const isModuleAccess = anyOf("GIT_* SSH_AUTH_SOCK NETRC");

const BOT_SECRETS = [
  "SLACK_BOT_TOKEN",
  "SLACK_APP_TOKEN",
  "SLACK_SIGNING_SECRET",
  "GITHUB_TOKEN",
  "GITHUB_APP_PRIVATE_KEY",
  "GITHUB_WEBHOOK_SECRET",
  "REDIS_URL",
  "TFCHAT_SECRET_KEY",
];
const SHORTEST_TOKEN = 8;

const SECRET_NAME =
  /SECRET|TOKEN|PASSWORD|PASSPHRASE|CREDENTIALS|(ACCESS|API|PRIVATE|CLIENT|ENCRYPTION|CUSTOMER|ACCOUNT|STORAGE)_?KEY|KEYFILE_JSON|CLIENT_CERTIFICATE$|IDENTITY_HEADER|CONN(ECTION)?_STR/i;
const LOCATION_NAME = /_(FILE|PATH|DIR|URL|URI|NAME|ARN)$|^GOOGLE_APPLICATION_CREDENTIALS$/i;
const REFERENCE = /\$(\$?)\{([A-Za-z_]\w*)\}/g;

const UNATTENDED = {
  CHECKPOINT_DISABLE: "1",
  TF_IN_AUTOMATION: "1",
  TF_INPUT: "0",
  GIT_TERMINAL_PROMPT: "0",
};

export type EnvRules = Pick<RootRules, "env" | "plan_env" | "apply_env">;

/** The worker's variables that every root gets. */
export function inheritedFrom(botEnv: Env): [name: string, value: string][] {
  return Object.entries(botEnv).filter(([name, value]) => isInherited(name) && !botSecretIn(value, botEnv));
}

/** Whether a root may have this variable although neither tfchat.yml nor a step sets it. */
export function isCommon(name: string): boolean {
  return isInherited(name) || Object.hasOwn(UNATTENDED, name);
}

/** The whole environment of a root's commands, and the values in it that must never be shown. */
export function engineEnv(o: {
  botEnv: Env;
  rules: EnvRules;
  phase: "plan" | "apply" | "lint";
  reserved?: string[];
}): {
  env: Env;
  secrets: string[];
} {
  const { botEnv, rules, phase, reserved = [] } = o;
  const inherited = inheritedFrom(botEnv).filter(([name]) => !reserved.includes(name));
  const secrets: string[] = [];
  const wanted = ([name, value]: [string, string]) => phase !== "lint" || lintMayHave(name, value);
  let env = Object.fromEntries(inherited.filter(wanted));
  for (const layer of [rules.env, phase === "apply" ? rules.apply_env : rules.plan_env]) {
    const expanded = Object.entries(layer)
      .filter(wanted)
      .map(([name, text]) => ({ name, ...expandReferences(text, botEnv, name) }));
    secrets.push(...expanded.flatMap((variable) => variable.secrets));
    env = overlay(env, Object.fromEntries(expanded.map(({ name, value }) => [name, value])));
  }
  secrets.push(...Object.entries(env).flatMap(([name, value]) => secretsIn(name, value)));
  secrets.push(...credentialSecrets(env, env.HOME ?? ""));
  return {
    env: { ...env, ...UNATTENDED, ...(phase === "lint" && { AWS_EC2_METADATA_DISABLED: "true" }) },
    secrets: [...new Set(secrets)].filter((secret) => secret !== ""),
  };
}

/**
 * The worker's variables that hold a credential which tfchat.yml gives to some roots or phases under its real name, as
 * in `AWS_SECRET_ACCESS_KEY: ${AWS_PROD_SECRET}`. For their prefix, every job would otherwise inherit them.
 */
export function reservedVariables({ repos }: Pick<Config, "repos">): string[] {
  return Object.values(repos)
    .flatMap((repo) => [repo, ...repo.rules])
    .flatMap(({ env, plan_env, apply_env }) => [env, plan_env, apply_env])
    .flatMap((layer) => Object.entries(layer ?? {}))
    .flatMap(([name, text]) => (signsIn(name) ? (/^\$\{(\w+)\}$/.exec(text)?.[1] ?? []) : []))
    .filter((source) => isCloud(source) && !signsIn(source));
}

/** Fills each `${NAME}` in a setting from the worker's environment. `$${NAME}` stands for the text itself. */
export function expandReferences(
  text: string,
  botEnv: Env,
  setting: string,
): { value: string; secrets: string[] } {
  const secrets: string[] = [];
  const value = text.replaceAll(REFERENCE, (reference, escaped: string, name: string) => {
    if (escaped) return reference.slice(1);
    if (BOT_SECRETS.includes(name)) throw ownSecretRefusal(setting, name);
    const found = Object.hasOwn(botEnv, name) ? botEnv[name] : undefined;
    // An empty AWS_PROFILE or key would quietly fall back to the machine's own role.
    if (!found) {
      throw new Refusal(
        `${setting} in tfchat.yml needs ${name}, which is ${found === "" ? "empty" : "not set"} on this worker. Set it there and restart the worker.`,
      );
    }
    secrets.push(found);
    return found;
  });
  const own = botSecretIn(value, botEnv);
  if (own) throw ownSecretRefusal(setting, own);
  return { value, secrets };
}

function ownSecretRefusal(setting: string, name: string): Refusal {
  return new Refusal(
    `${setting} in tfchat.yml would hand the bot's own ${name} to the code under review. Give Terraform a credential of its own, in a variable with another name.`,
  );
}

function botSecretIn(value: string, botEnv: Env): string | undefined {
  return BOT_SECRETS.find((name) => {
    const secret = botEnv[name]?.trim() ?? "";
    return secret.length >= SHORTEST_TOKEN && value.includes(secret);
  });
}

/** Linting downloads modules and providers, and talks to nothing else. */
function lintMayHave(name: string, value: string): boolean {
  if (isBasic(name) || isModuleAccess(name)) return true;
  return !isCloud(name) && value.search(REFERENCE) === -1 && secretsIn(name, value).length === 0;
}

function secretsIn(name: string, value: string): string[] {
  const password = /^(?:[\w+.-]+:\/\/)?[^\s:/@]*:([^\s/]+)@/.exec(value)?.[1];
  const inUrl = password === undefined ? [] : [password, unescape(password)];
  const isSecret = name.startsWith("TF_TOKEN_") || (SECRET_NAME.test(name) && !LOCATION_NAME.test(name));
  if (!isSecret) return inUrl;
  // A Google key is JSON, and an error may quote just one field of it.
  const fields = value.matchAll(/"(?:private_key|client_secret|refresh_token)"\s*:\s*"([^"]+)"/g);
  return [value, ...inUrl, ...[...fields].map(([, field]) => field!.replaceAll("\\n", "\n"))];
}
