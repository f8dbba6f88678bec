import { stringify } from "safe-stable-stringify";
import { append } from "../groups.ts";
import { contentAttributes, isText, LABEL_PATHS, namePaths } from "../names.ts";
import { child, hasMark, keysOf, textsIn, valueAt } from "../values.ts";
import type { Source, Target } from "./instances.ts";
import { parentValues } from "./likeness.ts";

/** The destroyed objects of one type by their values, so that a target is compared with few of them. */
export class SourceIndex {
  readonly #all: Source[];
  readonly #byValue = new Map<string, Source[]>();
  readonly #byName = new Map<string, Source[]>();

  constructor(sources: Source[]) {
    this.#all = sources;
    for (const source of sources) {
      const { type, change } = source.resource;
      const values = [...textsIn(change.before), ...contents(type, change.before)];
      for (const value of new Set(values)) append(this.#byValue, value, source);
      const names = [...namesOf(type, change.before), child(change.before, "id")].filter(isText);
      for (const name of new Set(names)) append(this.#byName, name, source);
    }
  }

  /** Lists that between them hold every source that the target could be. */
  candidates(target: Target, longest: number): Source[][] {
    const { type, change } = target.resource;
    const compared = keysOf(change.after)
      .filter((key) => contentAttributes(type).length > 0 || !hasMark(child(change.after_sensitive, key)))
      .map((key) => child(change.after, key));
    const whole = contents(type, change.after).flatMap((text) =>
      this.#byValue.get(text)?.length ? [text] : [],
    );
    const rarest = [...textsIn(compared), ...whole]
      .map((value) => this.#byValue.get(value) ?? [])
      .reduce((shortest, list) => (list.length < shortest.length ? list : shortest), this.#all);

    const names = [...compared.filter(isText), ...namesOf(type, change.after)];
    const inherited = target.awaited.flatMap(({ parents }) => parents.flatMap(parentValues));
    const others = [
      ...names.map((name) => this.#byName.get(name) ?? []),
      ...inherited.map((value) => this.#byValue.get(value) ?? []),
    ];
    return [rarest, ...others.filter((list) => list.length <= longest)];
  }
}

function namesOf(type: string, values: unknown): string[] {
  return [...namePaths(type, values), ...LABEL_PATHS].map((path) => valueAt(values, path)).filter(isText);
}

/** A map such as `{ app, region }` can be unique although each of its values is common. */
function contents(type: string, values: unknown): string[] {
  return contentAttributes(type)
    .map((attribute) => child(values, attribute))
    .filter((value) => keysOf(value).length > 1)
    .map((value) => stringify(value) ?? "");
}
