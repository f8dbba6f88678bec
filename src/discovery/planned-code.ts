// A plan has only the references of a policy that is unknown until the apply. The code has the rest.
import { posix } from "node:path";
import { z } from "zod";
import { addressOf, instanceKey, stepsOf, type Step } from "../review/address.ts";
import { groupBy } from "../review/groups.ts";
import type { PlanJson, ResourceChange } from "../review/plan-json.ts";
import { allAt, textsAt, valuesOf, withUnknowns } from "../review/risks/attributes.ts";
import { stateResources } from "../review/risks/estate.ts";
import { attributesFromCode } from "../review/risks/find-risks.ts";
import {
  DOCUMENT_TYPES,
  documentText,
  OVERRIDE_DOCUMENTS,
  SOURCE_DOCUMENTS,
} from "../review/risks/policies/documents.ts";
import { type CodeValues, deferredValues } from "../review/risks/policies/unknown-policies.ts";
import { isIdentifier, isUnknown, UNKNOWN_NAME } from "../review/risks/unknown.ts";
import { child } from "../review/values.ts";
import { evaluate, lazily, lazy, member, type Scope } from "./expression.ts";
import { bodiesOf, entriesOf, isBody, labelled, parseHcl, type Body } from "./hcl.ts";
import { isLocalSource } from "./module-source.ts";
import { inMergeOrder, moduleFilesIn } from "./module.ts";
import { withOptionalAttributes } from "./optional-attributes.ts";
import { entriesIn, PartialValues } from "./partial-values.ts";
import { isKnown, textOf, UNKNOWN } from "./values.ts";

/** The files of an initialised root. Paths are relative to it, and whatever cannot be read is missing. */
export interface RootFiles {
  engine: string;
  list(dir: string): Promise<string[]>;
  read(path: string): Promise<string | undefined>;
}

/** A value that the plan itself does not know, and that is no ARN, ID or name. */
const COMPUTED = `${UNKNOWN}\u0005`;

const manifest = z.object({ Modules: z.array(z.object({ Key: z.string(), Dir: z.string() })) });

interface Code {
  /** By address in the module: resources, data sources, module calls, variables and outputs. */
  blocks: Map<string, Body>;
  locals: Body;
}

interface Instance extends Code {
  dir: string;
  scope: Scope;
  /** `each.value` by block and instance key, once it is asked for. */
  repeats: Map<string, Map<string, unknown>>;
}

/** What the code shows of each policy that the plan does not know. It reads no file if there is none. */
export async function unknownPoliciesIn(plan: PlanJson, files: RootFiles): Promise<CodeValues> {
  const found: CodeValues = {};
  let code: PlannedCode | undefined;
  for (const resource of plan.resource_changes ?? []) {
    if (resource.mode !== "managed" || resource.deposed) continue;
    for (const path of attributesFromCode(resource.type)) {
      if (!textsAt(valuesOf(resource, "after"), path).some(isUnknown)) continue;
      const texts = await (code ??= new PlannedCode(plan, files)).textsOf(resource.address, path);
      if (texts) (found[resource.address] ??= {})[path] = texts;
    }
  }
  return found;
}

class PlannedCode {
  readonly #plan: PlanJson;
  readonly #files: RootFiles;
  readonly #values = new PartialValues();
  readonly #code = new Map<string, Code | undefined>();
  readonly #instances = new Map<string, Instance | undefined>();
  /** The instances of each block, by its address without the last key. */
  readonly #planned: Map<string, { address: string; value: () => Promise<unknown> }[]>;
  #dirs: Map<string, string> | undefined;

  constructor(plan: PlanJson, files: RootFiles) {
    [this.#plan, this.#files] = [plan, files];
    const values = new Map<string, () => Promise<unknown>>();
    for (const { address = "", mode, values: read } of stateResources(plan.prior_state?.values?.root_module))
      if (mode === "data") values.set(address, async () => read);
    for (const resource of plan.resource_changes ?? [])
      if (resource.change.after && !resource.deposed)
        values.set(
          resource.address,
          lazy(() => this.#attributesOf(resource)),
        );
    this.#planned = groupBy(
      Array.from(values, ([address, value]) => ({ address, value })),
      ({ address }) => address.slice(0, address.length - (stepsOf(address).at(-1)?.key.length ?? 0)),
    );
  }

  /** Undefined if the code of the resource was not found. */
  async textsOf(address: string, path: string): Promise<string[] | undefined> {
    const found = await this.#blockAt(stepsOf(address));
    if (!found) return undefined;
    const [name = ""] = path.split(".");
    return textsAt(await this.#arguments(found.block, found.scope, name), path);
  }

  async #blockAt(steps: Step[]): Promise<{ block: Body; scope: Scope } | undefined> {
    const { name = "", key = "" } = steps.at(-1) ?? {};
    const module = await this.#instance(steps.slice(0, -1));
    const block = module?.blocks.get(name);
    if (!module || !block) return undefined;
    const value = async () => {
      let all = module.repeats.get(name);
      if (!all) {
        const entries = await this.#repeats(block, module.scope);
        module.repeats.set(name, (all = new Map(entries?.map(([text, item]) => [instanceKey(text), item]))));
      }
      return all.has(key) ? all.get(key) : UNKNOWN;
    };
    const own = key.startsWith('["')
      ? { each: { key: keyText(key), value } }
      : { count: { index: keyText(key) } };
    return { block, scope: { ...module.scope, names: { ...module.scope.names, ...own } } };
  }

  async #repeats({ for_each }: Body, scope: Scope): Promise<[string, unknown][] | undefined> {
    const all = await evaluate(for_each, scope);
    return Array.isArray(all) ? all.map((item) => [textOf(item), item]) : entriesIn(all);
  }

  /** A block's arguments, or only one of them, as data. Dynamic blocks are written out. */
  async #arguments(block: Body, scope: Scope, only?: string): Promise<Body> {
    const values = new Map<string, unknown[]>();
    const add = (name: string, value: unknown) => values.set(name, [...(values.get(name) ?? []), value]);
    const isWanted = ([name]: [string, unknown]) => name === (only ?? name) && name !== "dynamic";
    for (const [name, raw] of Object.entries(block).filter(isWanted)) {
      const blocks = Array.isArray(raw) ? bodiesOf(raw) : [];
      if (blocks.length === 0) add(name, await this.#values.plain(await evaluate(raw, scope)));
      for (const inner of blocks) add(name, await this.#arguments(inner, scope));
    }
    for (const [name, { for_each, iterator, content }] of labelled(block.dynamic).filter(isWanted)) {
      const all = await evaluate(for_each, scope);
      const variable = /[\w-]+/.exec(typeof iterator === "string" ? iterator : name)?.[0] ?? name;
      for (const [key, value] of (await entriesIn(isBody(all) ? all : this.#values.items(all))) ?? []) {
        const names = { ...scope.names, [variable]: { key: isBody(all) ? key : UNKNOWN, value } };
        add(name, await this.#arguments(bodiesOf(content)[0] ?? {}, { ...scope, names }));
      }
    }
    return Object.fromEntries(Array.from(values, ([name, all]) => [name, all.length === 1 ? all[0] : all]));
  }

  async #attributesOf(resource: ResourceChange): Promise<unknown> {
    const { type, change } = resource;
    const marks = isBody(change.after_unknown) ? change.after_unknown : {};
    const attributes: Body = { ...(isBody(change.after) && change.after) };
    for (const [name, mark] of Object.entries(marks))
      attributes[name] = withUnknowns(
        attributes[name],
        mark,
        isIdentifier(type, name) ? UNKNOWN_NAME : COMPUTED,
      );
    // In a module with `depends_on`, even a managed policy is looked up only at the apply.
    if (resource.mode === "data" && type === "aws_iam_policy" && attributes.arn === UNKNOWN_NAME)
      attributes.arn = `arn:${UNKNOWN_NAME}:iam::aws:policy/${textOf(attributes.name)}`;
    const text = lazy(() => this.#documentOf(resource));
    for (const name of resource.mode === "data" ? (DOCUMENT_TYPES.get(type) ?? []) : [])
      attributes[name] = text;
    return attributes;
  }

  /** The plan has most of a deferred policy document, and the code is asked only for what it lacks. */
  async #documentOf(resource: ResourceChange): Promise<string> {
    const values = deferredValues(resource);
    const found = await this.#blockAt(stepsOf(resource.address));
    if (!found) return UNKNOWN;
    const marks = (value: unknown) =>
      JSON.stringify(value ?? null)
        .split("\\u0000")
        .slice(1);
    const doubts = (value: unknown) => marks(value).filter((rest) => !rest.startsWith("\\u0003")).length;
    for (const name of [...SOURCE_DOCUMENTS, ...OVERRIDE_DOCUMENTS, "statement", "binding"]) {
      if (marks(values[name]).length === 0) continue;
      const written = child(await this.#arguments(found.block, found.scope, name), name);
      const isComputed = marks(allAt(written, "principals")).some((rest) => rest.startsWith("\\u0005"));
      if (name !== "statement") values[name] = written;
      else if (isComputed || doubts(written) < doubts(values[name]))
        values[name] = [written, allAt(values[name]).filter((statement) => doubts(statement) === 0)];
    }
    return documentText(resource.type, values);
  }

  async #instance(steps: Step[]): Promise<Instance | undefined> {
    const address = addressOf(steps);
    if (!this.#instances.has(address)) this.#instances.set(address, await this.#instantiate(steps));
    return this.#instances.get(address);
  }

  async #instantiate(steps: Step[]): Promise<Instance | undefined> {
    const call = steps.length > 0 ? await this.#blockAt(steps) : undefined;
    const dir = steps.length > 0 ? call && (await this.#dirOf(steps, textOf(call.block.source))) : ".";
    if (dir !== undefined && !this.#code.has(dir)) this.#code.set(dir, await this.#read(dir));
    const code = this.#code.get(dir ?? "");
    if (dir === undefined || !code) return undefined;

    const scope: Scope = {
      names: { path: { module: dir, root: ".", cwd: "." } },
      functions: {},
      forms: this.#values.forms,
    };
    scope.functions = { ...this.#values.functions, ...this.#fileFunctions(scope) };
    scope.names.local = lazily(code.locals, scope);
    const given = call && lazily(call.block, call.scope);
    for (const [address, block] of code.blocks) {
      const path = address.split(".");
      const name = path.pop() ?? "";
      const holder = path.reduce((names, step) => (names[step] ??= Object.create(null)) as Body, scope.names);
      holder[name] = lazy(async () => {
        if (path[0] === "module") return this.#outputsOf(steps, address, block, scope);
        if (path[0] !== "var")
          return this.#instancesOf(addressOf([...steps, { name: address, key: "" }]), block);
        return withOptionalAttributes(await this.#variable(name, block, given, scope), block.type, scope);
      });
    }
    return { ...code, dir, scope, repeats: new Map() };
  }

  /** `given` are the arguments of the module's call. The root has none. */
  async #variable(name: string, block: Body, given: Body | undefined, scope: Scope): Promise<unknown> {
    if (!given) return this.#plan.variables?.[name] ? (this.#plan.variables[name].value ?? null) : UNKNOWN;
    const value = Object.hasOwn(given, name) ? await member(given, name) : undefined;
    const isDefault = value === undefined || (value === null && block.nullable === false);
    return isDefault ? evaluate("default" in block ? block.default : UNKNOWN, scope) : value;
  }

  async #instancesOf(address: string, block: Body): Promise<unknown> {
    const instances = this.#planned.get(address) ?? [];
    if (!("count" in block || "for_each" in block)) return (await instances[0]?.value()) ?? UNKNOWN;
    const byKey: Body = "count" in block ? ([] as unknown as Body) : Object.create(null);
    for (const { address: whole, value } of instances)
      byKey[keyText(whole.slice(address.length))] = await value();
    return byKey;
  }

  async #outputsOf(caller: Step[], name: string, block: Body, scope: Scope): Promise<unknown> {
    const at = async (key: string) => {
      const module = await this.#instance([...caller, { name, key }]);
      const outputs = [...(module?.blocks ?? [])].filter(([address]) => address.startsWith("output."));
      return module
        ? lazily(
            Object.fromEntries(
              outputs.map(([address, { value }]) => [address.slice("output.".length), value]),
            ),
            module.scope,
          )
        : UNKNOWN;
    };
    if ("for_each" in block) {
      const entries = await this.#repeats(block, scope);
      return entries
        ? Object.fromEntries(entries.map(([key]) => [key, lazy(() => at(instanceKey(key)))]))
        : UNKNOWN;
    }
    if (!("count" in block)) return at("");
    const count = Number(textOf(await evaluate(block.count, scope)));
    const all = [];
    for (let index = 0; index < count; index++) all.push(await at(`[${index}]`));
    return Number.isNaN(count) ? UNKNOWN : all;
  }

  #fileFunctions(scope: Scope): Scope["functions"] {
    const file = async (path: unknown) =>
      isKnown(textOf(path)) ? this.#files.read(posix.normalize(textOf(path))) : undefined;
    return {
      file,
      // Without the file functions, a template cannot include itself.
      templatefile: async (path, names) =>
        isBody(names)
          ? evaluate(await file(path), { ...scope, names, functions: this.#values.functions })
          : UNKNOWN,
    };
  }

  async #dirOf(steps: Step[], source: string): Promise<string | undefined> {
    if (isLocalSource(source) && isKnown(source))
      return posix.join((await this.#instance(steps.slice(0, -1)))?.dir ?? ".", source);
    if (!this.#dirs) {
      const modules = manifest.safeParse(jsonIn(await this.#files.read(".terraform/modules/modules.json")))
        .data?.Modules;
      this.#dirs = new Map(modules?.map(({ Key, Dir }) => [Key, Dir]));
    }
    return this.#dirs.get(steps.map(({ name }) => name.slice("module.".length)).join("."));
  }

  /** Undefined if a file cannot be read, since it might override any other. */
  async #read(dir: string): Promise<Code | undefined> {
    const paths = (await this.#files.list(dir)).map((name) => posix.join(dir, name));
    const code: Code = { blocks: new Map(), locals: {} };
    for (const { path } of inMergeOrder(
      moduleFilesIn({ list: () => paths.toSorted() }, dir, this.#files.engine).map((path) => ({ path })),
    )) {
      const text = (await this.#files.read(path))?.replace(/^\uFEFF/, "");
      const body =
        text === undefined || path.endsWith(".json") ? jsonIn(text) : child(await parseHcl(text), "value");
      if (!isBody(body)) return undefined;
      const typed = (mode: unknown, prefix: string) =>
        entriesOf(mode).map(([type, named]): [string, unknown] => [prefix + type, named]);
      const groups: [string, unknown][] = [
        ...typed(body.resource, ""),
        ...typed(body.data, "data."),
        ["module", body.module],
        ["var", body.variable],
        ["output", body.output],
      ];
      for (const [prefix, named] of groups)
        for (const [name, block] of labelled(named))
          code.blocks.set(`${prefix}.${name}`, { ...code.blocks.get(`${prefix}.${name}`), ...block });
      code.locals = { ...code.locals, ...Object.fromEntries(entriesOf(body.locals)) };
    }
    return code;
  }
}

/** `["a"]` is a, and `[0]` is 0. */
function keyText(key: string): string {
  return textOf(jsonIn(key.slice(1, -1)));
}

function jsonIn(text = ""): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
