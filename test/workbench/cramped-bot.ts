// Plans and applies what its parent names. It is a process of its own, so that it can see a small disk.
import { on } from "node:events";
import { join } from "node:path";
import { Mirror } from "../../src/git/mirror.ts";
import { worker } from "./worker.ts";

const PATH = process.env.PATH!;
for await (const [{ dir, url, dataDir, repo, firstOnPath }] of on(process, "message")) {
  process.env.PATH = firstOnPath ? `${firstOnPath}:${PATH}` : PATH;
  const mirror = () => new Mirror({ dir: join(dir, "cramped.git"), url, env: { PATH } });
  const bench = await worker({ dir, url, mirror }, { dataDir, repo, limits: { min_free_megabytes: 1 } });
  process.send!(await bench.planAndApply().catch((error: Error) => ({ refusal: error.message })));
}
