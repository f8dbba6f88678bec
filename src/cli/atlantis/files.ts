// The forms of atlantis.yaml and of the server's repos.yaml.
import { readFile } from "node:fs/promises";
import { split } from "shlex";
import { z } from "zod";
import { Source } from "../../config/source.ts";
import { flag, oneOrMany, succeeds, text } from "../../config/values.ts";
import { parseBy } from "../../config/wording.ts";
import { messageOf, Refusal } from "../../support/errors.ts";
import { decodeText } from "../../support/text.ts";
import { didYouMean } from "../../support/nearest.ts";

/** All are optional, and to Atlantis a key without a value is not set. */
function keys<Shape extends z.ZodRawShape>(shape: Shape) {
  const withoutBlanks = (value: unknown) =>
    value instanceof Object && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).filter(([, inner]) => inner !== null))
      : (value ?? {});
  return z.preprocess(withoutBlanks, z.strictObject(shape).partial());
}

function required<T extends object, Key extends keyof T & string>(schema: z.ZodType<T>, key: Key) {
  return schema.refine((value): value is T & Record<Key, string> => Boolean(value[key]), {
    path: [key],
    error: "is required",
  });
}

export function isPattern(written: string): boolean {
  return /^\/.*\/$/s.test(written);
}

/** Go's expressions carry their flags inside, and spell a few things otherwise. */
export function patternOf(written: string): RegExp {
  const source = written.slice(1, -1).replaceAll("(?P<", "(?<").replace(/^\\A/, "^").replace(/\\z$/, "$");
  return new RegExp(source.replace("(?i)", ""), source.includes("(?i)") ? "i" : "");
}

const compiles = (written: string) => !isPattern(written) || succeeds(() => patternOf(written));
const branch = z
  .string()
  .refine(
    (written) => written === "" || (isPattern(written) && compiles(written)),
    "must be a regular expression between slashes, such as /main/",
  );
const texts = oneOrMany(text);
const requirements = oneOrMany(z.enum(["approved", "mergeable", "undiverged"]));
export type Requirement = z.output<typeof requirements>[number];

const BUILT_IN = ["init", "plan", "apply", "show", "policy_check", "import", "state_rm"] as const;
const shell = {
  shell: text,
  shellArgs: z.union([z.string().transform((line) => line.trim().split(/\s+/)), z.array(z.string())]),
  output: oneOrMany(
    z.union([z.enum(["show", "hide", "strip_refreshing"]), keys({ filter_regex: z.string() })]),
  ),
};
const shellOf = (written: { shell?: string; shellArgs?: string[] }) => [
  written.shell ?? "sh",
  ...(written.shellArgs ?? ["-c"]),
];
const script = z
  .preprocess(
    (value) => (typeof value === "string" ? { command: value } : value),
    keys({ command: z.string(), ...shell }).refine(({ command }) => command !== undefined, {
      path: ["command"],
      error: "is required",
    }),
  )
  .transform(({ command = "", output = [], ...written }): Omit<Run, "kind"> => {
    const isFiltered = output.some((option) => typeof option === "object");
    return {
      script: command,
      shell: shellOf(written),
      output: isFiltered ? "filtered" : output.includes("hide") ? "hidden" : "shown",
    };
  });
const builtIn = keys({ extra_args: oneOrMany(z.string()) });

interface Run {
  kind: "run" | "multienv";
  script: string;
  /** The program that runs the script, with its arguments. */
  shell: string[];
  output: "shown" | "hidden" | "filtered";
}

export type ScriptStep = Run | { kind: "env"; name: string; value?: string; script: string; shell: string[] };
export type Step = { kind: (typeof BUILT_IN)[number]; args: string[] } | ScriptStep;

const step = z.preprocess(
  (value) => (typeof value === "string" ? { [value]: {} } : value),
  z
    .strictObject({
      ...(Object.fromEntries(BUILT_IN.map((kind) => [kind, builtIn])) as Record<
        (typeof BUILT_IN)[number],
        typeof builtIn
      >),
      run: script,
      multienv: script,
      env: required(keys({ name: text, value: z.string(), command: z.string(), ...shell }), "name"),
    })
    .partial()
    .transform((written, context): Step => {
      const { env, run, multienv } = written;
      const kind = BUILT_IN.find((name) => written[name]);
      if (Object.keys(written).length !== 1)
        context.addIssue({ code: "custom", message: "must be one step. Start each with a dash" });
      if (kind) return { kind, args: written[kind]?.extra_args ?? [] };
      if (env)
        return {
          kind: "env",
          name: env.name,
          value: env.value,
          script: env.command ?? "",
          shell: shellOf(env),
        };
      if (run) return { kind: "run", ...run };
      return multienv ? { kind: "multienv", ...multienv } : z.NEVER;
    }),
);

const stage = keys({ steps: oneOrMany(step) });
const workflow = keys({ plan: stage, apply: stage, policy_check: stage, import: stage, state_rm: stage });
export type Workflow = z.output<typeof workflow>;
const workflows = z.record(z.string(), workflow);

const approval = { owners: z.unknown(), approve_count: text, sticky_policy_approvals: flag };
const policySet = keys({
  name: text,
  path: text,
  source: text,
  prevent_self_approve: flag,
  policy_item_regex: text,
  ...approval,
});
const policies = keys({
  conftest_version: text,
  policy_item_regex: text,
  policy_sets: oneOrMany(policySet),
  ...approval,
});
const autodiscover = keys({ mode: z.enum(["auto", "enabled", "disabled"]), ignore_paths: texts });

const ofRepository = {
  delete_source_branch_on_merge: flag,
  repo_locks: keys({ mode: z.enum(["disabled", "on_plan", "on_apply"]) }),
  silence_pr_comments: texts,
};
/** What the server sets, and a project may override. */
const overridable = {
  ...ofRepository,
  workflow: text,
  plan_requirements: requirements,
  apply_requirements: requirements,
  import_requirements: requirements,
  repo_locking: flag,
  policy_check: flag,
  custom_policy_check: flag,
};

const project = keys({
  ...overridable,
  name: text,
  branch,
  dir: text.refine(
    (dir) => !dir.includes(".."),
    "must be counted from the top of the repository, without ..",
  ),
  workspace: z.string(),
  terraform_distribution: z.enum(["terraform", "opentofu"]),
  terraform_version: z.string().regex(/^v?\d+(\.\d+){0,2}(-[\w.-]+)?$/, "must be a version such as v1.9.8"),
  autoplan: keys({ enabled: flag, when_modified: oneOrMany(z.string()) }),
  depends_on: texts,
  execution_order_group: z
    .string()
    .regex(/^[+-]?\d+$/, "must be a whole number")
    .transform(Number),
});

const repoFile = keys({
  ...ofRepository,
  version: z.enum(["2", "3"]),
  projects: oneOrMany(required(project, "dir")),
  workflows,
  policies,
  autodiscover,
  automerge: flag,
  parallel_plan: flag,
  parallel_apply: flag,
  abort_on_execution_order_fail: flag,
  emoji_reaction: z.string(),
  allowed_regexp_prefixes: texts,
});

const hooks = oneOrMany(required(keys({ run: text, description: text, commands: text, ...shell }), "run"));
const serverEntry = keys({
  ...overridable,
  id: text.refine(compiles, "is not a regular expression"),
  branch,
  repo_config_file: text,
  pre_workflow_hooks: hooks,
  post_workflow_hooks: hooks,
  allowed_workflows: texts,
  allowed_overrides: texts,
  allow_custom_workflows: flag,
  autodiscover,
});

const serverFile = keys({
  repos: oneOrMany(required(serverEntry, "id")),
  workflows,
  policies,
  metrics: z.unknown(),
  team_authz: z.unknown(),
  external_stores: z.unknown(),
});

export type RepoFile = z.output<typeof repoFile>;
export type WrittenProject = NonNullable<RepoFile["projects"]>[number];
export type ServerFile = z.output<typeof serverFile>;
export type ServerEntry = z.output<typeof serverEntry>;

async function read<T extends object>(path: string, schema: z.ZodType<T>): Promise<T> {
  const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) => {
    throw new Refusal(
      error.code === "ENOENT" ? `There is no ${path}.` : `Cannot read ${path}: ${messageOf(error)}`,
    );
  });
  const content = decodeText(bytes, path, { orUtf16: true });
  if (content.includes("\0")) throw new Refusal(`${path} is not UTF-8 text. Save it as UTF-8.`);
  const source = new Source(content, path);
  const data = source.read([]);
  if (data == null) throw new Refusal(`${path} is empty.`);
  const parsed = parseBy(schema, data, unknownKey);
  if (Array.isArray(parsed)) throw source.refusal(parsed);
  return parsed;
}

/** Atlantis refuses such a file too, and a mistyped key may be a requirement. */
function unknownKey(key: string, known: string[]): string {
  if (key === "repos" && known.includes("projects"))
    return "belongs to the server's file. Give that one with --server-config";
  if (key === "projects" && known.includes("repos"))
    return "belongs to atlantis.yaml. Give that one with --from-atlantis";
  return `is not a key of Atlantis here.${didYouMean(key, known)}`;
}

export async function readRepoFile(path: string): Promise<RepoFile> {
  const file = await read(path, repoFile);
  if (file.version !== "2") return file;
  // Version 2 took one layer of quotes off a command before sh saw it.
  const stages = Object.values(file.workflows ?? {}).flatMap(({ plan, apply }) => [plan, apply]);
  for (const one of stages.flatMap((written) => written?.steps ?? []))
    if (one.kind === "run" && succeeds(() => split(one.script))) one.script = split(one.script).join(" ");
  return file;
}

export const readServerFile = (path: string): Promise<ServerFile> => read(path, serverFile);
