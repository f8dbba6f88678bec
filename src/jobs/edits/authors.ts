import type { EditKind } from "../../runs/edits.ts";
import { REVERT } from "../reverts/revert.ts";
import { importAuthor } from "../import/import.ts";
import type { Author } from "./author.ts";
import { UPGRADE } from "./upgrade.ts";

const AUTHORS: { [Kind in EditKind]: Author<Kind> } = {
  import: importAuthor,
  revert: REVERT,
  upgrade: UPGRADE,
};

export function authorOf({ kind }: { kind: EditKind }): Author {
  return AUTHORS[kind] as Author;
}
