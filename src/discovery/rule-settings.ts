import { posix } from "node:path";
import picomatch from "picomatch";
import { argumentsFrom, valuesOf } from "../config/engine-arguments.ts";
import { backendItems, inWorkspace } from "../config/placeholders.ts";
import type { RootRules } from "../config/rules.ts";
import { bodyFormat } from "./documents.ts";
import type { Body } from "./hcl.ts";
import { mentionsIn } from "./mentions.ts";
import { followMentions } from "./path-references.ts";
import type { Reader } from "./reader.ts";
import { fromDir, UNKNOWN } from "./values.ts";

/** `${NAME}` is read on the worker, and `{workspace}` differs by run. */
function withUnknowns(text: string): string {
  return text.replaceAll(/\$\{\w+\}|\{workspace\}/g, UNKNOWN);
}

export function planEnv(rules: RootRules): Record<string, string> {
  const variables = Object.entries({ ...rules.env, ...rules.plan_env });
  return Object.fromEntries(variables.map(([name, value]) => [name, withUnknowns(value)]));
}

/** The values of one flag, given as `-flag=x` or `-flag x` in a rule's arguments or in TF_CLI_ARGS. */
function flagValues(rules: RootRules, command: "init" | "plan", flag: string): string[] {
  const fromEnv = argumentsFrom({ ...rules.env, ...rules.plan_env }, command);
  return valuesOf([...fromEnv, ...rules[`${command}_args`]], flag);
}

function assignment(text: string): Body {
  const [name = "", ...value] = text.split("=");
  return { [name]: withUnknowns(value.join("=")) };
}

export function autoVarFiles(paths: readonly string[]): string[] {
  return [/(^|\/)terraform\.tfvars(\.json)?$/, /\.auto\.tfvars(\.json)?$/].flatMap((name) =>
    paths.filter((path) => name.test(path)),
  );
}

/** Reads the variables and backend settings that reach a root from outside its code. */
export class RuleSettings {
  /** The workspaces that read a file, for files that are named with {workspace}. */
  readonly workspaceFiles = new Map<string, Set<string>>();
  readonly #reader: Reader;
  readonly #dir: string;
  readonly #rules: RootRules;

  /** `rules.workspaces` are those that have these rules. */
  constructor(reader: Reader, dir: string, rules: RootRules) {
    this.#reader = reader;
    this.#dir = dir;
    this.#rules = rules;
  }

  async variables(): Promise<Body> {
    const rules = this.#rules;
    const fromEnv = Object.entries(planEnv(rules)).filter(([name]) => name.startsWith("TF_VAR_"));
    const values: Body = Object.fromEntries(
      fromEnv.map(([name, value]) => [name.slice("TF_VAR_".length), value]),
    );
    const automatic = autoVarFiles(this.#reader.list(this.#dir)).map((path) => posix.basename(path));
    for (const file of [...automatic, ...rules.var_files, ...flagValues(rules, "plan", "var-file")]) {
      Object.assign(values, await this.#read(file, rules.workspaces));
    }
    return Object.assign(values, ...flagValues(rules, "plan", "var").map(assignment));
  }

  /** `written` holds all that these workspaces are given, where `values` has only what they agree on. */
  async backend(workspaces: string[]): Promise<{ values: Body; written: unknown[] }> {
    const [only, ...others] = workspaces;
    const values: Body = {};
    const written: unknown[] = [];
    for (const item of [...backendItems(this.#rules), ...flagValues(this.#rules, "init", "backend-config")]) {
      const paths = item.includes("=") ? undefined : this.#paths(item, workspaces);
      const filled = only && others.length === 0 ? inWorkspace(item, only) : item;
      Object.assign(values, paths ? await this.#read(item, workspaces) : assignment(filled));
      written.push(item, paths?.map(({ path }) => this.#reader.stamp(path)) ?? []);
    }
    return { values, written };
  }

  /** Makes inputs of what the rules' `inputs` name. */
  needListedInputs(): void {
    for (const written of this.#rules.inputs ?? []) {
      const glob = fromDir(/^\.\.?(\/|$)/.test(written) ? this.#dir : ".", written.replace(/^\/+/, ""));
      // A file's own name may look like a glob.
      const isPlain = this.#reader.peek(glob).kind !== "missing";
      const { base, glob: rest } = isPlain
        ? { base: glob, glob: "" }
        : picomatch.scan(glob, { nonegate: true });
      const place = this.#reader.need(base || ".");
      if (place.kind === "outside" && place.links.length === 0)
        this.#reader.errors.add(`inputs: ${written} is outside the repository. Correct it in tfchat.yml.`);
      const pattern = rest ? picomatch.makeRe(`${rest}{,/**}`, { dot: true, nonegate: true }) : undefined;
      if (place.kind === "folder") this.#reader.spreads.push({ dir: place.path, take: "all", pattern });
    }
  }

  #paths(file: string, workspaces: string[]): { workspace: string; path: string }[] {
    return (file.includes("{workspace}") ? workspaces : [""]).map((workspace) => ({
      workspace,
      path: fromDir(this.#dir, inWorkspace(file, workspace)),
    }));
  }

  /** A value that differs between workspaces is unknown. */
  async #read(file: string, workspaces: string[]): Promise<Body> {
    const reader = this.#reader;
    const values = new Map<string, unknown>();
    for (const { workspace, path } of this.#paths(file, workspaces)) {
      const body = await reader.read(path, bodyFormat(path));
      if (!body) continue;
      if (workspace) this.workspaceFiles.set(path, new Set(this.workspaceFiles.get(path)).add(workspace));
      for (const [name, value] of Object.entries(body)) {
        values.set(name, values.has(name) && values.get(name) !== value ? UNKNOWN : value);
      }
      await followMentions(
        mentionsIn(body),
        { names: {}, functions: {} },
        { reader, cwd: this.#dir, dir: this.#dir },
      );
    }
    return Object.fromEntries(values);
  }
}
