import { generateKeyPairSync, randomBytes, verify } from "node:crypto";
import { Rejection, WRITES } from "./github-routes.ts";

export interface Grant {
  login: string;
  /** Set for an installation's token. */
  owner?: string;
  repositories?: string[];
  /** Without them, it may do anything, as a classic token may. */
  permissions?: Record<string, string>;
}

export const APP = { id: "4242", slug: "tfchat-test" };
let keys: { publicKey: string; privateKey: string } | undefined;

/** Made on first use and shared, since it is slow. */
export function appKeys() {
  return (keys ??= generateKeyPairSync("rsa", {
    modulusLength: 2048,
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs1", format: "pem" },
  }));
}

export function newToken(prefix: string): string {
  return `${prefix}_${randomBytes(24).toString("base64url")}`;
}

export function checkAppJwt(jwt: string): void {
  const [header, claims = "", signature = ""] = jwt.split(".");
  const signed = Buffer.from(`${header}.${claims}`);
  if (!verify("sha256", signed, appKeys().publicKey, Buffer.from(signature, "base64url"))) {
    throw new Rejection(401, "A JSON web token could not be decoded");
  }
  const { iss, exp } = JSON.parse(Buffer.from(claims, "base64url").toString());
  if (String(iss) !== APP.id || exp * 1000 < Date.now()) throw new Rejection(401, "Bad credentials");
}

const PERMISSIONS: [RegExp, string][] = [
  [/\/statuses/, "statuses"],
  [/\/check-runs/, "checks"],
  [/\/actions\//, "actions"],
  [/\/(?:merge$|git\/|compare\/)|(?<!\/rules)\/branches\//, "contents"],
  [/\/(?:pulls|issues|graphql)/, "pull_requests"],
];

/** A repository that a token cannot see does not exist for it. `line` is "METHOD /path". */
export function checkAccess({ owner, repositories, permissions }: Grant, slug: string, line: string): void {
  const [slugOwner, name = ""] = slug.split("/");
  if ((owner && owner !== slugOwner) || repositories?.includes(name) === false) {
    throw new Rejection(404, "Not Found");
  }
  const needed = PERMISSIONS.find(([pattern]) => pattern.test(line))?.[1];
  const access = WRITES.test(line) ? "write" : "read";
  if (!permissions || !needed || [access, "write"].includes(permissions[needed] ?? "")) return;
  throw new Rejection(403, `Resource not accessible by ${owner ? "integration" : "personal access token"}`, {
    "x-accepted-github-permissions": `${needed}=${access}`,
  });
}
