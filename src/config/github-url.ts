const REPOSITORY_URL =
  /^(?:(?<scheme>[\w+]+):\/\/)?(?:[^@/]+@)?(?<host>[\w.-]+)(?::(?<port>\d+)\/|:\/?|\/)(?<slug>[\w.-]+\/[\w.-]+?)(?:\.git)?\/?$/i;
const REMOTE_URL = /^[^/]+:/;
const GITHUB_HOST = /^(?:(?:www\.|ssh\.)?github\.[\w.-]+|[\w-]+\.ghe\.com)$/i;

function partsOf(url: string): Partial<Record<"scheme" | "host" | "port" | "slug", string>> {
  return (REMOTE_URL.test(url) && REPOSITORY_URL.exec(url)?.groups) || {};
}

/** OWNER/NAME, on whatever host. Only workers know which host is an Enterprise Server. */
export function ownerAndNameIn(url: string): string | undefined {
  return partsOf(url).slug;
}

/** OWNER/NAME, if the URL is GitHub's. An Enterprise Server may have any name, and is known by its API's address. */
export function githubRepositoryIn(url: string, apiUrl = ""): string | undefined {
  const { scheme = "", host = "", port, slug } = partsOf(url);
  if (GITHUB_HOST.test(host)) return slug;
  if (!URL.canParse(apiUrl)) return undefined;
  const web = new URL(webOriginOf(apiUrl));
  // Another port of the same host may be another forge. SSH has a port of its own.
  const isOtherPort = /^https?$/i.test(scheme) && (port ?? "").replace(/^(?:80|443)$/, "") !== web.port;
  return host.toLowerCase() === web.hostname && !isOtherPort ? slug : undefined;
}

/** Enterprise Server has its API under /api/v3; github.com and ghe.com have it on a host of its own. */
export function webOriginOf(apiUrl: string): string {
  const { origin, pathname } = new URL(apiUrl);
  return pathname === "/" ? origin.replace("//api.", "//") : origin;
}
