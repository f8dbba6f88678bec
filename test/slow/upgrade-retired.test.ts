import { expect, test } from "vitest";
import { keys } from "../../src/store/keys.ts";
import { watchSweeps } from "../support/sweeps.ts";
import { CHANNEL, DEV_A, resource, runIdOf, Team, textOf } from "../support/team.ts";
import { asRelease, buildRelease, RELEASES } from "../upgrade/releases.ts";

const BUILD_MS = 600_000;
const ROOTS = ["destroyed", "expired", "deleted", "both", "planned", "unplanned"];

test(
  "what version 0.1 destroyed is not made again, and what it left is listed",
  { timeout: BUILD_MS },
  async () => {
    const release = await buildRelease(RELEASES[0]!.commit);
    await using team = await Team.create({
      files: (team) => Object.assign({}, ...ROOTS.map((dir) => team.root(dir, resource(dir)))),
    });
    const oldBot = await asRelease(release, () => team.startBot());
    const applied = async (what: string) => team.apply(await team.plan(DEV_A, `infra ${what}`));
    for (const dir of ["destroyed", "expired", "deleted", "both"]) await applied(dir);
    for (const dir of ["destroyed", "both"]) await applied(`${dir} --destroy`);
    const expired = runIdOf(await applied("expired --destroy"));
    await team.plan(DEV_A, "infra planned");
    team.repository.commit("main", { deleted: null, both: null, planned: null, unplanned: null });
    await oldBot.stop("SIGKILL");
    using store = await watchSweeps(team);
    await store.redis.del(keys.run(expired).name, keys.root({ run: expired, index: 0 }).name);

    team.configure({ repo: { converge: { channel: CHANNEL, apply: "safe" } } });
    const converge = await team.cardAfter(() => team.startBot());
    await team.shows(converge, /Skipped destroyed\s+It is retired/);
    await team.said(converge, /Converge asks because version 0.1 applied it, and its state is empty/);
    expect([team.inState("destroyed"), team.inState("expired")]).toEqual([[], []]);

    const roots = await team.ask(DEV_A, "roots infra");
    expect(roots).toMatch(/destroyed .* retired/);
    expect(roots.match(/\w+(?= {2}orphaned)/g)).toEqual(["deleted", "planned", "unplanned"]);
    expect(textOf(await applied("deleted --destroy"))).toContain("1 destroyed");
    expect(team.inState("deleted")).toEqual([]);
  },
);
