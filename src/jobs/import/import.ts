import { posix } from "node:path";
import semver from "semver";
import { withBlocks } from "../../checks/added-blocks.ts";
import type { Layout } from "../../discovery/layout.ts";
import { commitFiles } from "../../git/push.ts";
import type { Tree } from "../../git/tree.ts";
import { stepsOf } from "../../review/address.ts";
import { listed } from "../../review/findings.ts";
import { PLACEHOLDER, type GeneratedResource } from "../../review/imports/generated-resource.ts";
import {
  guardedCount,
  importBlock,
  importedWith,
  writtenImport,
  type Guard,
} from "../../review/imports/import-block.ts";
import type { PlannedImport } from "../../review/imports/planned-import.ts";
import { isSameObject } from "../../review/objects.ts";
import { rootLabel, type RootName } from "../../runs/names.ts";
import { code, listOf, say, type Phrase } from "../../runs/phrase.ts";
import { Refusal } from "../../support/errors.ts";
import { didYouMean } from "../../support/nearest.ts";
import { EngineFailure } from "../../terraform/root-folder.ts";
import { editCode, lacking, namedRoots, type Author, type Writing } from "../edits/author.ts";
import { withRoot, type OpenRoot } from "../open-root.ts";
import { ImportTrial } from "./import-trial.ts";
import { readRootModule, type RootModule } from "./root-code.ts";
import { guardFor } from "./workspace-guard.ts";

const SINCE = { importBlocks: "1.5.0", forEach: "1.7.0" };
const LONGEST_ERROR = 600;
const NO_SUCH_CODE =
  /Configuration for import target does not exist|Import block target does not exist|Invalid import 'to'/;

interface Written {
  files: Record<string, string>;
  /** With `[0]` where the generated code has a count. */
  to: string;
  guard: Guard | undefined;
  generated: GeneratedResource | undefined;
  outcome: PlannedImport | EngineFailure;
}

export const importAuthor: Author<"import"> = {
  async roots(worker, asked) {
    const roots = await namedRoots(worker, asked);
    if (roots.length === 1) return roots;
    const isOneFolder = roots.length > 1 && roots.every(({ dir }) => dir === roots[0]?.dir);
    throw new Refusal(
      isOneFolder
        ? `An object belongs in one state. Choose with -w: ${listed(roots.map(({ workspace }) => workspace))}.`
        : `An import goes into one root, and that names ${roots.length}. /tf roots lists them.`,
    );
  },

  async write(worker, writing) {
    const { repo, source, redactor, signal, roots } = writing;
    const root = roots[0]!;
    const mirror = worker.repositories.mirror(repo);
    const opening = { phase: "plan", scratch: true, redactor, signal } as const;
    const written = await withRoot(worker, editCode(writing, root), opening, async (open) =>
      writeImport(writing, root, open, await mirror.tree(source.head)),
    );
    if ("nothing" in written) return written;
    const message = `Import ${written.to} into ${rootLabel(root)}`;
    const flaw = flawOf(written, (text) => redactor.scrub(text));
    return {
      commit: await commitFiles(mirror, { parent: source.head, files: written.files, message }),
      roots,
      summary: summaryOf(written, root),
      caution: cautionOf(written),
      whyNotPushed: flaw ?? lacking(repo, roots, "push_fixes"),
    };
  },
};

async function writeImport(
  { repo, source, edit: { address, id }, redactor }: Writing<"import">,
  root: RootName,
  open: OpenRoot,
  branch: Tree,
): Promise<Written | { nothing: Phrase }> {
  const { folder, layout, definition } = open;
  const guard = await guardFor(repo, layout, root);
  refuseRoot(open, guard);
  redactor.spare([address]);
  const module = await readRootModule(folder.codePlace, definition);
  const needsCode = !address.startsWith("module.") && !module.resources.has(stepsOf(address)[0]!.name);
  if (needsCode) refuseGeneration(address, module);
  const plain = writtenImport(module.files, address, guard);
  // Generated code has a count where workspaces share it, and the same command may come again.
  const counted = guard && !plain ? writtenImport(module.files, `${address}[0]`, guard) : undefined;
  const earlier = plain ?? counted;
  const to = guard && (needsCode || counted) ? `${address}[0]` : address;

  const trial = new ImportTrial(folder, root.dir, redactor, importedWith(module.files, id));
  const state = await folder.state.pull();
  trial.learn(state.secrets);
  const present = [address, to].find((one) => state.instances.has(one));
  if (present)
    return {
      nothing: say`${code(present)} is in the state of ${code(rootLabel(root))} already, so nothing was written.`,
    };
  if (earlier && earlier.id === id && !needsCode) {
    const plan = `/tf plan ${repo.name}${source.pull?.fork ? `#${source.pull.number}` : `@${source.branch}`} ${root.dir}`;
    return {
      nothing: say`${code(earlier.place)} has that import already. To apply it, run ${code(guard ? `${plan} -w ${root.workspace}` : plan)}.`,
    };
  }
  if (earlier && (needsCode ? earlier.id !== id || guard : !earlier.extended))
    throw new Refusal(`${earlier.place} has another import block for ${to}. Change or remove that one.`);

  const generated = needsCode
    ? await trial.generate(address, earlier ? undefined : id, guard && guardedCount(guard))
    : undefined;
  const add = (name: string, blocks: string) => addBlocks(branch, layout, root.dir, module, name, blocks);
  const files: Written["files"] = {};
  if (earlier?.extended) {
    const { path } = earlier.file;
    const [own, merged] = [branch, layout.tree].map((tree) => tree.entries.get(path)?.oid);
    if (own === undefined || own !== merged || isShared(layout, root.dir, path))
      throw new Refusal(
        `${earlier.place} imports ${to} in other workspaces, and cannot be edited on this branch. Add this workspace there.`,
      );
    files[path] = earlier.extended(id);
    trial.write(files[path], posix.basename(path));
  } else if (!earlier) {
    Object.assign(files, await add("imports", importBlock(to, id, guard)));
    trial.write(importBlock(to, id, guard));
  }

  const outcome = await (generated ? trial.settle(to, generated) : trial.plan(to)).catch((error: unknown) => {
    if (error instanceof EngineFailure && NO_SUCH_CODE.test(error.message)) return undefined;
    throw error;
  });
  if (!outcome)
    throw new Refusal(
      `The code of ${rootLabel(root)} has no instance ${to}. Check its name, its keys, and that no moved block fills it. Code is generated only for a resource of the root module, without a key.`,
    );
  if (trial.isSecret(id))
    throw new Refusal(
      "That ID is a secret, or holds a value that this root marks as sensitive, and an import block would put it into the repository. Write the block yourself, and take its ID from a variable.",
    );
  const planned = outcome instanceof EngineFailure ? undefined : outcome;
  if (planned?.twin)
    throw new Refusal(
      `The code imports that object already, as ${planned.twin.block}. Rename or remove that import first.`,
    );
  const object = planned?.object;
  const twin = object && state.objects.find((known) => isSameObject(known, object));
  if (twin)
    throw new Refusal(
      `That object is in the state already, as ${twin.block}. Destroying either address would destroy it for both. To rename it, see /tf state mv.`,
    );
  if (generated) Object.assign(files, await add("generated", await trial.formatted(generated)));
  return { files, to, guard, generated, outcome };
}

/** The code has a file apart from the import blocks, which people delete after the apply. */
function addBlocks(
  branch: Tree,
  layout: Layout,
  dir: string,
  module: RootModule,
  name: string,
  blocks: string,
) {
  const paths = module.files.map(({ path }) => path);
  const isTofu =
    paths.includes(posix.join(dir, `${name}.tofu`)) ||
    (paths.length > 0 && paths.every((path) => path.endsWith(".tofu")));
  const path = posix.join(dir, `${name}.${isTofu ? "tofu" : "tf"}`);
  // A Terragrunt unit's file would take the place of its module's, or of one that it generates.
  const isTaken = module.names.includes(posix.basename(path)) && !layout.tree.entries.has(path);
  return withBlocks(branch, layout.tree, path, blocks, { isTaken: isTaken || isShared(layout, dir, path) });
}

function isShared(layout: Layout, dir: string, path: string): boolean {
  return layout.roots.some((other) => other.dir !== dir && other.files.includes(path));
}

function refuseRoot({ folder: { engine }, layout, definition: { dir } }: OpenRoot, guard?: Guard): void {
  if (layout.folders.generated.has(dir))
    throw new Refusal(`A stack generates ${dir}, so add the import block to its source yourself.`);
  const wrapper = [...layout.variants.values()]
    .flat()
    .find(({ candidate, definition }) => definition.dir !== dir && candidate.wraps.includes(dir));
  if (wrapper)
    throw new Refusal(
      `${wrapper.definition.dir} runs the code of ${dir} too, and would import the same object. Write the block yourself.`,
    );
  const needed = guard ? SINCE.forEach : SINCE.importBlocks;
  if (semver.lt(semver.coerce(engine.version) ?? needed, needed))
    throw new Refusal(
      `${dir} runs on version ${engine.version}, and ${guard ? "an import block for one of several workspaces" : "an import block"} needs ${needed} or later.`,
    );
}

function refuseGeneration(address: string, { resources, providers }: RootModule): void {
  const { name, key } = stepsOf(address)[0]!;
  if (key)
    throw new Refusal(
      `The code has no ${name}, and none can be generated for an address with a key. Write the resource with its count or for_each, or leave the key out.${didYouMean(name, [...resources])}`,
    );
  const provider = name.replace(/[_.].*/, "");
  if (provider !== "terraform" && !providers.includes(provider))
    throw new Refusal(
      `${name} needs the provider ${provider}, which this root does not have. Add it to required_providers and configure it first.${didYouMean(provider, providers)}`,
    );
}

/** Why generated code is not fit for the branch. */
function flawOf({ generated, outcome }: Written, scrub: (text: string) => string): Phrase | undefined {
  if (outcome instanceof EngineFailure) {
    const [first = ""] = scrub(outcome.message).split("\n");
    return say`the generated code needs your edits. ${first.slice(0, LONGEST_ERROR)}`;
  }
  return generated && outcome.isReplaced
    ? say`the generated code would replace the object. Correct it first.`
    : undefined;
}

const names = (some: Iterable<string>) => listOf([...some].map(code));

function summaryOf({ files, to, guard, generated }: Written, root: RootName): Phrase {
  const what = !generated
    ? "the import block"
    : Object.keys(files).length > 1
      ? "the import block and the code"
      : "the code";
  return [
    say`Wrote ${what} of ${code(to)} in ${names(Object.keys(files))}.`,
    guard ? say` That is for the workspace ${code(root.workspace)} alone, by ${code(guard.expression)}.` : [],
    generated?.dropped.length
      ? say` The provider rejected ${names(generated.dropped)}, which the code leaves out.`
      : [],
  ].flat();
}

function cautionOf({ to, generated, outcome }: Written): Phrase | undefined {
  const cautions: Phrase[] = [];
  if (!(outcome instanceof EngineFailure) && (outcome.isReplaced || outcome.changed.length > 0))
    cautions.push(
      say`The code of ${code(to)} differs from the real object, which an apply would ${outcome.isReplaced ? "destroy and create again" : "change"}: ${names(outcome.changed)}.`,
    );
  if (generated?.ignored.size) {
    const standIn = generated.hasPlaceholder
      ? say` ${code(PLACEHOLDER)} stands in where a value is required.`
      : [];
    cautions.push(
      say`The code leaves out secret or unreadable values, and ignores changes to them: ${names(generated.ignored)}.${standIn} Supply them before the object is ever replaced.`,
    );
  }
  return cautions.length > 0
    ? cautions.flatMap((caution, index) => (index > 0 ? [" ", ...caution] : caution))
    : undefined;
}
