import { posix } from "node:path";
import { z } from "zod";
import type { CheckJob } from "./job.ts";
import type { Report } from "./result.ts";
import { failureOf, NO_EXTRA_ARGUMENTS, reportOf } from "./tool-output.ts";

const validation = z.object({
  diagnostics: z.array(
    z.object({
      severity: z.string(),
      summary: z.string(),
      detail: z.string().optional(),
      range: z.object({ filename: z.string(), start: z.object({ line: z.number() }) }).optional(),
    }),
  ),
});

export async function checkValidity(job: CheckJob): Promise<Report> {
  const finished = await job.folder.run("engine", ["validate", "-json"], { env: NO_EXTRA_ARGUMENTS });
  const problems = reportOf("validate", finished, validation)
    .diagnostics.filter(({ severity }) => severity === "error")
    .map(({ summary, detail, range }) => ({
      message: detail ? `${summary}: ${detail}` : summary,
      ...(range && { file: repositoryPath(job, range.filename), line: range.start.line }),
    }));
  if (finished.code !== 0 && problems.length === 0) throw failureOf("validate", finished);
  return { problems };
}

/** Terragrunt runs the engine in a copy of the unit's source, so there a name is matched by its end. */
function repositoryPath({ root }: CheckJob, filename: string): string {
  const path = posix.join(root.dir, filename);
  if (root.kind === "terraform" || root.files.includes(path)) return path;
  const ending = `/${filename.replace(/^(\.\.\/)+/, "")}`;
  const [match, ...others] = root.files.filter((file) => file.endsWith(ending));
  return match && others.length === 0 ? match : filename;
}
