import { availableParallelism } from "node:os";
import pLimit from "p-limit";
import { afterAll, beforeAll, describe, test } from "vitest";
import { BareTool } from "./bare-tool.ts";
import { SETTINGS, type Case, type SettingName } from "./case.ts";
import { differences, surprises } from "./compare.ts";
import { Installation } from "./installation.ts";
import { play, type Result } from "./play.ts";
import { Site } from "./site.ts";
import { HAS_SANDBOX } from "../support/sandbox.ts";

/** The cases of a setting move in step, so each may last as long as all of them. */
const TIMEOUT_MS = 1_200_000;

/** Declares a test for each case in each of its settings. */
export function compareWithBareTool(cases: Case[]) {
  const bareRuns = new Map<Case, Promise<Result[]>>();
  const onFreeCore = pLimit(availableParallelism());

  let site: Site;
  beforeAll(async () => {
    site = await Site.start();
  });
  afterAll(() => site.stop());

  /** One bare run serves every setting. */
  function bareRun(testCase: Case) {
    const run =
      bareRuns.get(testCase) ?? onFreeCore(() => play(site, testCase, new BareTool(site, testCase)));
    bareRuns.set(testCase, run);
    return run;
  }

  const possible = (Object.keys(SETTINGS) as SettingName[]).filter(
    (name) =>
      (HAS_SANDBOX || !SETTINGS[name].sandbox) && cases.some(({ settings }) => settings.includes(name)),
  );

  describe.each(possible)("%s:", (name) => {
    const setting = SETTINGS[name];
    const chosen = cases.filter(({ settings }) => settings.includes(name));

    let installation: Installation;
    beforeAll(async () => {
      installation = await Installation.start(site, setting, chosen);
      return () => installation.stop();
    });

    test.concurrent.for(chosen.map((testCase) => [testCase.id, testCase] as const))(
      "%s gives what a clone gives",
      { timeout: TIMEOUT_MS },
      async ([, testCase], { expect }) => {
        const bare = bareRun(testCase);
        const sound = bare.then((results) => expect(surprises(results).join("\n")).toBe(""));
        const tfchat = await installation.play(testCase, sound);
        expect(differences(await bare, tfchat, { ...testCase, ...setting }).join("\n")).toBe("");
      },
    );
  });
}
