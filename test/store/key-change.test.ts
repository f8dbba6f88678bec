import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { publishConfig } from "../../src/store/config-in-force.ts";
import { Inspection } from "../../src/store/inspection.ts";
import { hasOtherKey, noticeKeyChange } from "../../src/store/key-change.ts";
import { saveText } from "../../src/store/plans.ts";
import { Store } from "../../src/store/store.ts";
import { RedisServer } from "../support/redis-server.ts";

const infra = { url: "/srv/infra.git", channels: ["C0INFRA"], approvers: ["U0SRE"] };
const config = parseConfig(JSON.stringify({ repos: { infra } }), "tfchat.yml");

test("another key shows in the published config, or else in what was saved", async () => {
  const redis = await RedisServer.start();
  onTestFinished(() => redis[Symbol.asyncDispose]());
  const said: string[] = [];
  const log = pino({ level: "warn" }, { write: (line) => said.push(JSON.parse(line).msg) });
  const address = redis.env.REDIS_URL;
  const open = async (secretKey: string) => {
    const store = await Store.open({
      address,
      secretKey,
      retentionMs: 60_000,
      log: pino({ level: "silent" }),
    });
    onTestFinished(() => store.close());
    return store;
  };
  const [old, fresh] = [await open("o".repeat(32)), await open("n".repeat(32))];
  const verdicts = async () => [await hasOtherKey(old), await hasOtherKey(fresh)];
  const inspected = () => Inspection.of(address, log, (store) => store.key("n".repeat(32)));

  expect(await verdicts()).toEqual([false, false]);
  await saveText(old, "as format version 1 left it");
  expect(await verdicts()).toEqual([false, true]);
  await publishConfig(old, config, "config changed");
  await saveText(fresh, "a worker with the wrong key proves nothing");
  expect(await verdicts()).toEqual([false, true]);

  await noticeKeyChange(old, log, { source: "TFCHAT_SECRET_KEY", isWorker: false });
  await noticeKeyChange(fresh, log, { source: "TFCHAT_SECRET_KEY", isWorker: true });
  expect(said).toEqual([expect.stringContaining("not the one that the Slack role last started with")]);
  expect(await inspected()).toEqual({ isOther: true, changedAt: undefined });

  await noticeKeyChange(fresh, log, { source: "TFCHAT_SECRET_KEY", isWorker: false });
  await publishConfig(fresh, config, "config changed");
  expect(await verdicts()).toEqual([true, false]);
  expect(await inspected()).toEqual({ isOther: false, changedAt: expect.any(Number) });
});
