// Says every project's settings in few rules.
import { posix } from "node:path";
import { ROOT_KEYS } from "../../config/root-keys.ts";
import type { RootKeys } from "../../config/schema.ts";
import { isWithin, upwardsFrom } from "../../discovery/names.ts";
import { DEFAULT_WORKSPACE } from "../../runs/names.ts";
import type { Project } from "./project.ts";
import { byFolder } from "./workspaces.ts";

type Key = keyof RootKeys;
type Value = NonNullable<RootKeys[Key]>;

export interface Rule {
  match: string[];
  workspace?: string;
  keys: RootKeys;
}

/** A folder that is added later must not inherit these, or it could plan against another root's state. */
const OF_ONE_STATE: Key[] = ["terraform_workspace", "backend_config"];
const OF_FOLDERS: Key[] = [
  ...OF_ONE_STATE,
  "workspaces",
  "var_files",
  "inputs",
  "depends_on",
  "independent_of",
  "after",
  "after_workspace",
];
const TAKE_PLACEHOLDERS: Key[] = [...OF_ONE_STATE, "var_files"];

const spelling = (value: unknown) => JSON.stringify(value);
const isEmpty = (value: Value | undefined) =>
  value === undefined || (value instanceof Object && Object.keys(value).length === 0);

function withPlaceholder(value: Value | undefined, name: string, placeholder: string): Value | undefined {
  // The name as a whole word, and not that of a backend setting or of a worker's variable.
  const word = new RegExp(
    String.raw`(?<![a-z\d{])${name.replaceAll(/\W/g, "\\$&")}(?![a-z\d}]|[^/]*[=}])`,
    "gi",
  );
  const replace = (text: string) => text.replaceAll(word, (found) => (found === name ? placeholder : found));
  if (Array.isArray(value)) return (value as string[]).map(replace) as Value;
  return typeof value === "string" ? replace(value) : value;
}

const FOLDER_KEYS = new Set(["match", "add", "ignore", "after", "depends_on", "independent_of"]);

/** As tfchat.yml takes them. It refuses a leading !, which looks like a negation, but not ./! */
export function asWritten<Keys extends object>(keys: Keys): Keys {
  const written = Object.entries(keys).map(([key, value]: [string, unknown]) => [
    key,
    FOLDER_KEYS.has(key) && Array.isArray(value)
      ? value.map((dir: string) => dir.replace(/^!/, "./!"))
      : value,
  ]);
  return Object.fromEntries(written) as Keys;
}

/** A plain folder also stands for the roots beneath it. This glob does not. */
function alone(dir: string): string {
  return dir.replace(/[^/]+$/, (name) => `@(${name})`);
}

/** Patterns that cover `chosen` and no other of `all`. With `widely`, a whole folder is named where that is shorter. */
function patternsFor(chosen: string[], all: string[], { widely = true, exact = false } = {}): string[] {
  const picked = new Set(chosen);
  const mixed = new Set(all.filter((dir) => !picked.has(dir)).flatMap(upwardsFrom));
  const patterns = chosen.toSorted().map((dir) => {
    const whole = widely ? upwardsFrom(dir).filter((folder) => !mixed.has(folder)) : [];
    const highest = whole.at(-1) ?? dir;
    const inside = chosen.filter((other) => isWithin(other, highest));
    const nearest = whole.find((folder) => inside.every((other) => isWithin(other, folder)));
    if (nearest && inside.length > 1) return posix.join(nearest, "**");
    return mixed.has(dir) && dir !== "." && !exact ? alone(dir) : dir;
  });
  return [...new Set(patterns)];
}

interface Cell {
  dir: string;
  workspace?: string;
  value: Value | undefined;
}

/** One for the folder if its workspaces agree, if need be through {workspace}. Otherwise one for each. */
function cellsOf(key: Key, dir: string, siblings: Project[], fallback: Value | undefined): Cell[] {
  const names = siblings.map(({ workspace }) => workspace);
  if (key === "workspaces") return names.join() === DEFAULT_WORKSPACE ? [] : [{ dir, value: names }];
  const cells = siblings.map(({ workspace, settings: { [key]: value } }): Cell => {
    const isSet = !isEmpty(value) || !isEmpty(fallback);
    return { dir, workspace, value: isSet ? value : undefined };
  });
  const isDefault = (cell: Cell) => key === "terraform_workspace" && cell.value === cell.workspace;
  if (cells.every(isDefault)) return [];
  const plain = cells.map(({ value }) => value);
  const general = cells.map(({ value, workspace = "" }) => withPlaceholder(value, workspace, "{workspace}"));
  const agreed = [plain, ...(TAKE_PLACEHOLDERS.includes(key) ? [general] : [])].find(
    (values) => new Set(values.map(spelling)).size === 1,
  );
  return agreed ? [{ dir, value: agreed[0] }] : cells.filter((cell) => !isDefault(cell));
}

/** Uses {dirname} where that lets folders share a rule. */
function sharingDirname(cells: Cell[]): Cell[] {
  const general = cells.map((cell) => ({
    ...cell,
    value: /^\.$|[${}=]/.test(posix.basename(cell.dir))
      ? cell.value
      : withPlaceholder(cell.value, posix.basename(cell.dir), "{dirname}"),
  }));
  const count = (among: Cell[], { value }: Cell) =>
    among.filter((other) => spelling(other.value) === spelling(value)).length;
  return cells.map((cell, index) => {
    const shared = general[index] ?? cell;
    return count(general, shared) > count(cells, cell) ? shared : cell;
  });
}

/** `ofNewFolders` is what the server asks of a folder that atlantis.yaml does not list. */
export function rulesOf(projects: Project[], ofNewFolders: RootKeys): { keys: RootKeys; rules: Rule[] } {
  const folders = [...byFolder(projects)];
  const all = folders.map(([dir]) => dir);
  const keys: Record<string, Value | undefined> = {};
  const groups = new Map<
    string,
    { dirs: string[]; workspace?: string; keys: Record<string, Value | undefined> }
  >();

  for (const key of Object.keys(ROOT_KEYS) as Key[]) {
    const fallback = ofNewFolders[key];
    let cells = folders.flatMap(([dir, siblings]) => cellsOf(key, dir, siblings, fallback));
    const isEverywhere =
      !OF_FOLDERS.includes(key) && new Set(cells.map(({ value }) => spelling(value))).size === 1;
    const common =
      isEverywhere && !isEmpty(cells[0]?.value) && isEmpty(fallback) ? cells[0]?.value : fallback;
    if (!isEmpty(common)) keys[key] = common;
    cells = cells.filter(({ value }) => value !== undefined && spelling(value) !== spelling(keys[key]));

    const alike = new Map<string, Cell[]>();
    for (const cell of TAKE_PLACEHOLDERS.includes(key) ? sharingDirname(cells) : cells) {
      const name = spelling([cell.workspace, cell.value]);
      alike.set(name, [...(alike.get(name) ?? []), cell]);
    }
    for (const same of alike.values()) {
      const { workspace, value } = same[0] ?? {};
      const dirs = same.map(({ dir }) => dir).toSorted();
      const name = spelling([workspace, dirs]);
      const written =
        key === "after" || key === "depends_on"
          ? patternsFor(value as string[], all, { exact: key === "depends_on" })
          : value;
      groups.set(name, { dirs, workspace, keys: { ...groups.get(name)?.keys, [key]: written } });
    }
  }

  const rules = [...groups.values()]
    .toSorted(
      (a, b) =>
        b.dirs.length - a.dirs.length ||
        a.dirs.join().localeCompare(b.dirs.join()) ||
        (a.workspace ?? "").localeCompare(b.workspace ?? ""),
    )
    .map(({ dirs, workspace, keys: own }) => ({
      match: patternsFor(dirs, all, {
        widely: !OF_ONE_STATE.some((key) => key in own) && !loosens(own, keys),
      }),
      workspace,
      keys: own as RootKeys,
    }));
  return { keys: keys as RootKeys, rules };
}

/** Whether a rule replaces what the repository sets, which a folder that is added later should keep. */
function loosens(own: object, ofRepository: object): boolean {
  return Object.keys(own).some((key) => key in ofRepository);
}
