// Starts an apply and tells its parent, which then kills it.
import { once } from "node:events";
import { join } from "node:path";
import { Mirror } from "../../src/git/mirror.ts";
import { worker } from "./worker.ts";

const [{ dir, url, dataDir, bundle }] = await once(process, "message");
const mirror = () => new Mirror({ dir: join(dir, "doomed.git"), url, env: { PATH: process.env.PATH ?? "" } });
const bench = await worker({ dir, url, mirror }, { dataDir });
const running = await bench.startApply(Buffer.from(bundle, "base64"), {}, "run/1");
await running.follow(() => process.send?.("applying"));
