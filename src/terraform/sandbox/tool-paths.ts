import { existsSync, readdirSync, statSync, type Dirent } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { isWithin, realPathOf } from "./mount-table.ts";

/** Not the whole of /etc, which holds host keys and, often, the bot's own environment file. */
const SETTINGS = [
  "alternatives ld.so.cache localtime os-release mime.types passwd group",
  "resolv.conf hosts host.conf nsswitch.conf gai.conf services protocols",
  "ssl/certs ssl/cert.pem ssl/ca-bundle.pem ssl/openssl.cnf ca-certificates crypto-policies",
  "pki/ca-trust pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf",
  // ssh refuses ssh_config.d when its owner is not mapped into the sandbox.
  "gitconfig ssh/ssh_config ssh/ssh_known_hosts",
].flatMap((names) => names.split(" ").map((name) => `/etc/${name}`));

export const SYSTEM_PATHS = [
  ..."/usr /bin /sbin /lib /lib32 /lib64 /nix/store /opt/az /var/lib/ca-certificates".split(" "),
  ...SETTINGS,
];

/** Folders that hold far more than tools. */
const SHARED_FOLDERS = "/etc /home /mnt /opt /proc /root /run /srv /tmp /var/lib /var/tmp".split(" ");
/** conda, a Python virtual environment, Homebrew and the Google Cloud SDK need their whole prefix. */
const PREFIX_MARKS = ["conda-meta", "pyvenv.cfg", "Cellar", ".install"];
const PREFIX_PARTS = ["lib", "lib64", "libexec", "share", "versions"];
const PROGRAM_FOLDERS = ["bin", "sbin", "libexec", "dist"];

/** What the programs on a PATH need. Of a folder that holds something private, only its programs are listed. */
export function toolPaths(searchPath: string, privatePaths: string[]): string[] {
  const guarded = [...SHARED_FOLDERS, ...privatePaths].map(realPathOf);
  const isBroad = (folder: string) => guarded.some((path) => isWithin(path, realPathOf(folder)));
  const paths = new Set<string>();
  const scanned = new Set<string>();

  const addFolder = (folder: string) => {
    if (isBroad(folder)) return;
    paths.add(folder);
    for (const path of supportOf(realPathOf(folder))) if (!isBroad(path)) paths.add(path);
  };
  const supportOf = (folder: string): string[] => {
    const prefix = dirname(folder);
    if (["shims", ".bin"].includes(basename(folder))) return [prefix];
    if (!["bin", "sbin"].includes(basename(folder))) return [];
    const whole = PREFIX_MARKS.some((mark) => existsSync(join(prefix, mark)));
    if (whole && !isBroad(prefix)) return [prefix];
    // ~/.local/share is where applications keep their data.
    const parts = basename(prefix) === ".local" ? ["lib"] : PREFIX_PARTS;
    return [...parts, ...(whole ? ["ssl", "pyvenv.cfg"] : [])].map((part) => join(prefix, part));
  };

  for (const folder of searchPath.split(delimiter).filter((entry) => isAbsolute(entry))) {
    addFolder(folder);
    const real = realPathOf(folder);
    if (scanned.has(real)) continue;
    scanned.add(real);
    const broad = isBroad(folder);
    for (const entry of entriesOf(folder)) {
      const program = join(folder, entry.name);
      if (!(broad || entry.isSymbolicLink()) || !isProgram(program)) continue;
      const home = dirname(realPathOf(program));
      if (!broad && (home === real || (isWithin(real, "/usr") && isWithin(home, "/usr")))) continue;
      paths.add(program);
      if (PROGRAM_FOLDERS.includes(basename(home))) addFolder(home);
    }
  }
  return [...paths];
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

function isProgram(path: string): boolean {
  if (basename(path).startsWith(".") || !existsSync(path)) return false;
  const stats = statSync(path);
  return stats.isFile() && (stats.mode & 0o111) !== 0;
}
