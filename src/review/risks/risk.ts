import { z } from "zod";

export const riskKindSchema = z.enum(["public-access", "broad-permissions", "protection-off"]);
export type RiskKind = z.output<typeof riskKindSchema>;

/** Something that a change makes worse. */
export const riskSchema = z.object({
  kind: riskKindSchema,
  address: z.string(),
  /** One plain sentence of bounded length, which does not repeat the address: "Opens port 5432 to the internet." */
  message: z.string(),
  /** It cannot be ruled out, since a value is unknown until the apply. The message says so. */
  uncertain: z.boolean().optional(),
});
export type Risk = z.output<typeof riskSchema>;
