import type { RepoConfig } from "../../config/schema.ts";
import { unpack } from "../../git/packs.ts";
import type { Run } from "../../runs/run.ts";
import { loadPack } from "../../store/edits.ts";
import { CommitGone } from "../repositories.ts";
import type { WorkerServices } from "../services.ts";

/** Another worker may have written the run's commit, and the remote does not have it. */
export async function restoreCommit(
  { store, repositories }: Pick<WorkerServices, "store" | "repositories">,
  repo: RepoConfig,
  { edit }: Run,
): Promise<void> {
  if (edit?.stage !== "pushing" && edit?.stage !== "preview") return;
  const mirror = repositories.mirror(repo);
  const pack = await loadPack(store, edit.commit);
  if (!pack) throw new CommitGone("The commit that tfchat wrote has expired, or cannot be decrypted.");
  if (!(await mirror.ensure([edit.source.base, edit.source.head])))
    throw new CommitGone("The remote no longer has the commit that this run is for.");
  await unpack(mirror, pack);
  await mirror.ensure([edit.commit]);
}
