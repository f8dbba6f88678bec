const REMOTE =
  /^(?:(?<scheme>https?|ssh|git|git\+ssh):\/\/(?:[^/]*@)?(?<host>[\w.-]+)(?<port>:\d+)?\/|(?:[^/@:]+@)?(?<scpHost>[\w.-]+):\/?)(?<path>[\w.~%-]+(?:\/[\w.~%-]+?)+)(?:\.git)?\/*(?:[?#][^@]*)?$/i;

/** Hosts for SSH alone, and the usual aliases of ~/.ssh/config, such as github.com-work. */
const SPELLING =
  /^(?:www\.|ssh\.|altssh\.)?(github\.com|gitlab\.com|bitbucket\.org|dev\.azure\.com)(?:[-_].*)?$/;

const FORGES: [host: RegExp, page: (from: string, to: string) => string][] = [
  [/^(?:github|gitea|forgejo)\.|\.ghe\.com$|^codeberg\.org$/, comparison],
  [/^gitlab\./, (from, to) => `-/${comparison(from, to)}`],
  [/^bitbucket\.org$/, (from, to) => `branches/compare/${to}%0D${from}#diff`],
  [/^dev\.azure\.com$/, (from, to) => `branchCompare?baseVersion=GC${from}&targetVersion=GC${to}&_a=files`],
];

/** GitHub's page, below a repository's own. */
export function comparison(from: string, to: string): string {
  return `compare/${from}...${to}`;
}

/** The page that shows what `to` adds to `from`, if the host's name tells its forge. No login is carried over. */
export function diffUrl(remote: string, from: string, to: string): string | undefined {
  const { scheme = "", scpHost, host = scpHost, port = "", path } = REMOTE.exec(remote)?.groups ?? {};
  const name = host?.toLowerCase().replace(SPELLING, "$1") ?? "";
  const page = FORGES.find(([pattern]) => pattern.test(name))?.[1];
  if (!page || !path) return undefined;
  const origin = /^http/i.test(scheme) ? `${scheme.toLowerCase()}://${name}${port}` : `https://${name}`;
  const project = name === "dev.azure.com" ? path.replace(/^v3\/(.+)\/([^/]+)$/, "$1/_git/$2") : path;
  return `${origin}/${project}/${page(from, to)}`;
}
