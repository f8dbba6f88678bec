import type { CheckLevels } from "../config/schema.ts";

export interface Problem {
  message: string;
  /** A path in the repository. */
  file?: string;
  line?: number;
}

export interface CheckResult {
  name: keyof CheckLevels;
  /** "error": the check could not run. */
  status: "passed" | "failed" | "error";
  blocks: boolean;
  problems: Problem[];
}

/** What one check found. Advice is shown but never blocks. */
export interface Report {
  problems: Problem[];
  advice?: Problem[];
}
