import type { EditKind } from "../../runs/edits.ts";
import { Refusal } from "../../support/errors.ts";
import type { Author } from "./author.ts";

const AUTHORS: { [Kind in EditKind]?: Author<Kind> } = {};

export function authorOf({ kind }: { kind: EditKind }): Author {
  const author = AUTHORS[kind];
  if (!author) throw new Refusal(`This worker cannot do ${kind}.`);
  return author as Author;
}
