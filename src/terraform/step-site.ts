import { z } from "zod";
import type { WorkFolder } from "./files/work-folders.ts";
import type { Sandbox } from "./sandbox/sandbox.ts";

export const stepPlaceSchema = z.object({
  /** The root's folder, from the top of the clone. */
  dir: z.string(),
  /** The engine's path, and the workspace that it selects. */
  engine: z.string(),
  terraformWorkspace: z.string(),
});

/** Where the operator's steps run: a job's folder and its sandbox. */
export interface StepSite extends z.output<typeof stepPlaceSchema> {
  folder: WorkFolder;
  sandbox: Sandbox;
  signal: AbortSignal;
  /** Once there is a plan. */
  planJson?: string;
}
