import { addressOf, type Step, stepsOf } from "../../address.ts";
import type { Configuration } from "../../configuration.ts";
import { groupBy } from "../../groups.ts";
import type { PlanJson, ResourceChange } from "../../plan-json.ts";
import { child, isObject } from "../../values.ts";
import { allAt, textsAt, valuesOf } from "../attributes.ts";
import type { Reading } from "../rule.ts";
import { isIdentifier, isUnknown, UNKNOWN, UNKNOWN_NAME } from "../unknown.ts";
import { DOCUMENT_TYPES, documentText, OVERRIDE_DOCUMENTS, SOURCE_DOCUMENTS } from "./documents.ts";

/** By address and attribute, the texts that the code gives, with marks in place of their unknown parts. */
export type CodeValues = Record<string, Record<string, string[]>>;

/** Something that an expression reads. It has no address if the plan does not show what it is, as for a local. */
interface Source {
  address?: string;
  type?: string;
  attribute?: string;
}

/** The values of a policy data source that is read only at the apply. An unknown item among its principals is an ARN. */
export function deferredValues(
  resource: ResourceChange,
  isName: (block: string) => boolean = () => true,
): Record<string, unknown> {
  const values = valuesOf(resource, "after");
  const named = (statement: unknown) => {
    if (!isObject(statement) || !Array.isArray(statement.principals) || !isName("principals"))
      return statement;
    const principals = statement.principals.map((principal) => {
      const identifiers = child(principal, "identifiers");
      if (!isObject(principal) || !Array.isArray(identifiers)) return principal;
      return {
        ...principal,
        identifiers: identifiers.map((name) => (name === UNKNOWN ? UNKNOWN_NAME : name)),
      };
    });
    return { ...statement, principals };
  };
  return { ...(isObject(values) && values), statement: allAt(values, "statement").map(named) };
}

/** Tells as much of a policy as can be told before the apply: from the code if it is at hand, or else from the plan. */
export class UnknownPolicies {
  readonly #configuration: Configuration;
  readonly #code: CodeValues | undefined;
  /** By address without the last key. */
  readonly #deferred: Map<string, ResourceChange[]>;

  constructor(plan: PlanJson, configuration: Configuration, code: CodeValues | undefined) {
    this.#configuration = configuration;
    this.#code = code;
    this.#deferred = groupBy(
      (plan.resource_changes ?? []).filter(
        ({ mode, change }) => mode === "data" && change.actions.includes("read"),
      ),
      ({ address }) => blockIn(stepsOf(address)),
    );
  }

  textsOf({ resource, values }: Reading, path: string): string[] {
    const texts = textsAt(values, path);
    if (!texts.some(isUnknown)) return texts;
    const known = texts.filter((text) => !isUnknown(text));
    // A provider also leaves unknown an optional policy that the code does not set.
    const isSurelySet = path.includes(".")
      ? !allAt(values, path.split(".")[0]).includes(UNKNOWN)
      : resource.type.endsWith("policy");
    const written = this.#code?.[resource.address]?.[path];
    if (written && !written.includes(UNKNOWN) && (written.length > 0 || !isSurelySet))
      return [...known, ...written];
    const steps = stepsOf(resource.address);
    const expressions = allAt(this.#configuration.resource(steps)?.expressions, path);
    const referred = this.#referredTo(steps, expressions, []);
    // Code that could not be worked out may do more to a document than pass it on.
    if (referred.length > 0) return [...known, ...referred, ...(written ? [UNKNOWN] : [])];
    return isSurelySet || (written && expressions.length === 0) ? texts : known;
  }

  /** The documents that expressions read, and UNKNOWN if they read anything else that may be unknown. */
  #referredTo(reader: Step[], expressions: unknown[], readers: string[]): string[] {
    return this.#sources(reader, expressions).flatMap(({ address, type = "", attribute = "" }) => {
      if (!address || !DOCUMENT_TYPES.get(type)?.includes(attribute) || readers.includes(address))
        return UNKNOWN;
      const steps = stepsOf(address);
      const instances = this.#deferred.get(blockIn(steps)) ?? [];
      const key = steps.at(-1)?.key || reader.at(-1)?.key;
      const chosen = instances.filter((instance) => stepsOf(instance.address).at(-1)?.key === key);
      return (chosen.length > 0 ? chosen : instances).map((instance) =>
        this.#textOf(instance, [...readers, address]),
      );
    });
  }

  #textOf(document: ResourceChange, readers: string[]): string {
    const steps = stepsOf(document.address);
    const { expressions } = this.#configuration.resource(steps) ?? {};
    const values = deferredValues(document, (block) =>
      this.#sources(steps, allAt(expressions, `statement.${block}.identifiers`)).every(
        ({ type, attribute = "" }) => type === undefined || isIdentifier(type, attribute),
      ),
    );
    for (const path of [...SOURCE_DOCUMENTS, ...OVERRIDE_DOCUMENTS]) {
      const texts = textsAt(values, path);
      if (!texts.some(isUnknown)) continue;
      const found = this.#referredTo(steps, allAt(expressions, path), readers);
      // A list that is unknown as a whole may also have texts that the plan does not show.
      const isWhole = found.length > 0 && Array.isArray(values[path]);
      values[path] = [...texts.filter((text) => !isUnknown(text)), ...found, ...(isWhole ? [] : [UNKNOWN])];
    }
    return documentText(document.type, values);
  }

  /** Follows variables and module outputs. The root's variables and constants are known, and are left out. */
  #sources(reader: Step[], expressions: unknown[], depth = 0): Source[] {
    if (depth > 30) return [{}];
    const module = reader.slice(0, -1);
    const written = textsAt(expressions, "references");
    const whole = written.filter(
      (text, index) => ![".", "["].some((next) => written[index - 1]?.startsWith(text + next)),
    );
    return whole.flatMap((text): Source[] => {
      const [first] = stepsOf(text);
      if (!first || /^(count|path|terraform)\.|^each\.key/.test(text)) return [];
      if (/^(local|each|self)\./.test(text)) return [{}];
      const attribute = /^\.([\w-]+)/.exec(text.slice(first.name.length + first.key.length))?.[1];
      if (text.startsWith("var.")) {
        const argument = this.#configuration.block(module)?.expressions?.[first.name.slice("var.".length)];
        return this.#sources(module, [argument], depth + 1);
      }
      const steps = [...module, first];
      if (text.startsWith("module.")) {
        const output = child(
          child(child(this.#configuration.block(steps), "module"), "outputs"),
          attribute ?? "",
        );
        return output
          ? this.#sources([...steps, { name: "output", key: "" }], [child(output, "expression")], depth + 1)
          : [{}];
      }
      const type = first.name.split(".").at(-2) ?? "";
      // With a computed index, the plan names the block alone.
      return [
        { address: addressOf(steps), type, attribute: attribute ?? DOCUMENT_TYPES.get(type)?.[0] ?? "id" },
      ];
    });
  }
}

function blockIn(steps: Step[]): string {
  return addressOf(steps.map((step, index) => (index === steps.length - 1 ? { ...step, key: "" } : step)));
}
