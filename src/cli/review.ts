import { createReadStream } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { isModuleFile } from "../discovery/names.ts";
import { unknownPoliciesIn, type RootFiles } from "../discovery/planned-code.ts";
import { maskReview } from "../review/mask.ts";
import { parsePlan, type PlanJson } from "../review/plan-json.ts";
import { reviewPlan } from "../review/review.ts";
import { reviewText } from "../review/text.ts";
import { messageOf, Refusal } from "../support/errors.ts";
import { Redactor } from "../support/redact.ts";
import { decodeText } from "../support/text.ts";

/** Node cannot hold a longer string than about 512 MB. */
const MOST_MEGABYTES = 500;

/** Prints the review of a plan JSON file, or of standard input for `-`. */
export async function reviewCommand(file: string, options: { json?: boolean; code?: string }): Promise<void> {
  const plan = planIn(await readBytes(file), file === "-" ? "Standard input" : file);
  const code =
    options.code === undefined ? undefined : await unknownPoliciesIn(plan, await filesIn(options.code, plan));
  const review = maskReview(reviewPlan(plan, {}, code), new Redactor());
  const { counts, findings, risks, moves, changes, groups, outputs, drift, checkBlocks, warnings } = review;
  // Digests stay private, since they are hashes of values that may be sensitive.
  const drifted = drift.map(({ address, action, attributes }) => ({ address, action, attributes }));
  const printed = {
    counts,
    findings,
    risks,
    moves,
    changes,
    groups,
    outputs,
    drift: drifted,
    checks: checkBlocks,
    warnings,
  };
  process.stdout.write(options.json ? `${JSON.stringify(printed, null, 2)}\n` : reviewText(review));
}

async function filesIn(root: string, plan: PlanJson): Promise<RootFiles> {
  const list = (dir: string) => readdir(resolve(root, dir)).catch(() => []);
  if (!(await list(".")).some(isModuleFile))
    throw new Refusal(`${root} has no Terraform files. Give --code the folder that the plan was made in.`);
  const isTofu = plan.resource_changes?.some(({ provider_name }) =>
    provider_name?.startsWith("registry.opentofu.org/"),
  );
  return {
    engine: isTofu ? "opentofu" : "terraform",
    list,
    read: (path) => readFile(resolve(root, path), "utf8").catch(() => undefined),
  };
}

function planIn(bytes: Buffer, name: string): PlanJson {
  let text: string;
  try {
    text = decodeText(bytes, name, { orUtf16: true });
  } catch (error) {
    // A file that is no plan JSON at all, such as a binary plan, has a better explanation.
    parsePlan(bytes.toString());
    throw error;
  }
  return parsePlan(text);
}

async function readBytes(file: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (file === "-"
      ? process.stdin
      : createReadStream(file)) as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > MOST_MEGABYTES * 1e6) throw new Error(`it is larger than ${MOST_MEGABYTES} MB`);
      chunks.push(chunk);
    }
  } catch (error) {
    throw new Refusal(`Cannot read the plan ${file}: ${messageOf(error)}`);
  }
  return Buffer.concat(chunks);
}
