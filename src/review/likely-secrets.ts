import { child, isObject } from "./values.ts";

const SECRET_NAME =
  /(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd?)|secret|token|credentials?|(?:api|access|account|private|secret|signing|encryption|licen[cs]e|master)[_-]?key(?:[_-]base)?|authorization)(?:[_-](?:prod(?:uction)?|staging|dev|test|old|new|value|b(?:ase)?64|v?\d+))?$/i;
/** These only keep a request from being served twice. */
const HARMLESS_NAME = /^(?:creation|idempotency|client)_token$/;
/** Where a secret is kept, or a setting about one. */
const NO_SECRET =
  /^(?:$|arn:|alias\/|projects\/|\/subscriptions\/|@Microsoft\.KeyVault|\{\{|\$[({]|\$[A-Z_]+$|(?:true|false|none|null|enabled|disabled|required|optional|custom|aws_iam|cognito_user_pools)$)/i;
/** `DB_PASSWORD=…` in a script, `token: "…"` in YAML, `--password …`, `?token=…`, `Authorization: Bearer …`. */
const ASSIGNMENT =
  /(?<![\w:/-])([\w-]{3,60})["']?(?:[ \t]*=[ \t]*|:[ \t]+(?:(?:Bearer|Basic) )?|(?<=\s--[\w-]{3,58}) (?!-))(?=(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'&;,]{1,4096})))/g;
const BY_SHAPE =
  /(?<=:\/\/[^\s/:@]{0,100}:)[^\s/@]+(?=@)|-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?(?:-----END [A-Z ]*-----|$)|\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[sr]k_live_)[\w-]{10,}|(?<=hooks\.slack\.com\/services\/)[\w/]+/g;

/**
 * What is a secret by its name or its shape. Providers mark only their own arguments, and not a token among a
 * function's variables, or a password in a start-up script.
 */
export function likelySecretsIn(value: unknown, name = ""): string[] {
  if (typeof value === "string") return isSecret(name, value) ? [value] : secretsInText(value);
  if (Array.isArray(value)) return value.flatMap((item) => likelySecretsIn(item, name));
  if (!isObject(value)) return [];
  const label = ["name", "Name", "key"].map((key) => child(value, key)).find((it) => typeof it === "string");
  return Object.entries(value).flatMap(([key, item]) =>
    likelySecretsIn(item, /^value$/i.test(key) && label ? label : key),
  );
}

function isSecret(name: string, value: string): boolean {
  return SECRET_NAME.test(name) && !HARMLESS_NAME.test(name) && !NO_SECRET.test(value);
}

function secretsInText(text: string): string[] {
  if (/^\s*[[{]/.test(text)) {
    try {
      return likelySecretsIn(JSON.parse(text));
    } catch {
      // A script may begin with a bracket too.
    }
  }
  // User data.
  const decoded = /^[A-Za-z\d+/]{24,}={0,2}$/.test(text) ? Buffer.from(text, "base64").toString() : "";
  if (decoded && !decoded.includes("\uFFFD") && secretsInText(decoded).length > 0) return [text];
  const assigned = [...text.matchAll(ASSIGNMENT)].flatMap(([, name = "", double, single, bare]) => {
    const given = double ?? single ?? bare ?? "";
    return isSecret(name, given) ? [given] : [];
  });
  return [...assigned, ...(text.match(BY_SHAPE) ?? [])];
}
