// Some requests have tfchat write a commit first. It is pushed and planned, or else attached and previewed.
import { z } from "zod";
import { rootNameSchema } from "./names.ts";
import { phraseSchema } from "./phrase.ts";

export const editRequestSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("upgrade") }),
  z.object({ kind: z.literal("import"), address: z.string(), id: z.string() }),
  z.object({ kind: z.literal("revert"), run: z.string() }),
]);
export type EditKind = z.output<typeof editRequestSchema>["kind"];
export type EditRequest<Kind extends EditKind = EditKind> = Extract<
  z.output<typeof editRequestSchema>,
  { kind: Kind }
>;

/** Stored for each commit that tfchat makes to revert a run, since anyone can forge an author and a message. */
export const revertSchema = z.object({
  of: z.string(),
  /** All that the run had brought by then. */
  commits: z.array(z.string()),
  title: z.string(),
  body: z.string(),
  /** For the card of each plan of that commit. */
  caution: phraseSchema,
});
export type Revert = z.output<typeof revertSchema>;

const draftSchema = z.object({
  commit: z.string(),
  /** Where it is pushed, if it is. */
  branch: z.string(),
  isNewBranch: z.boolean(),
  /** The roots to plan. */
  roots: z.array(rootNameSchema),
  summary: phraseSchema,
  /** It stays on the card. */
  caution: phraseSchema.optional(),
  whyNotPushed: phraseSchema.optional(),
  /** How people get the commit without a push: a stored text, and the command that takes it if it is a patch. */
  byHand: z.object({ text: z.string(), command: z.string().optional() }),
});
export type StoredDraft = z.output<typeof draftSchema>;

/** How far a run has come with its commit. */
export function editSchema<Source extends z.ZodType>(source: Source) {
  const asked = z.object({
    request: editRequestSchema,
    /** The branch as it was, with the commit's parent as its head. */
    source,
    pool: z.string(),
  });
  return z.discriminatedUnion("stage", [
    asked.extend({ stage: z.literal("writing"), roots: z.array(rootNameSchema) }),
    asked.extend({ stage: z.literal("needless") }),
    /** The remote has the wanted code already, and the request has become a plain plan of it. */
    asked.extend({ stage: z.literal("found"), summary: phraseSchema }),
    asked.extend({ stage: z.enum(["pushing", "pushed", "preview"]), ...draftSchema.shape }),
  ]);
}
