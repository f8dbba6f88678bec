import assert from "node:assert/strict";
import type { RecordedChange } from "../src/runs/history.ts";
import { audit } from "../src/store/audit.ts";
import { indexes } from "../src/store/keys.ts";
import { CHANNEL, slackRoles } from "../test/support/slack-role.ts";
import { ACK_MS } from "./driving.ts";
import { megabytes, spread, timed, type Options, type Row } from "./figures.ts";

const ROOTS = 200;
const BATCH = 500;
const LARGE_EVERY = 1000;
const LARGE = 2000;

const QUESTIONS = {
  "an address that moved twice": ["--address aws_db_instance.first", "created aws_db_instance.first"],
  "an address that never changed": ["--address aws_vpc.none", "No change"],
  "one key of a block in every apply": ['--address module.app.aws_ecs_service.main["s7"]', '["s7"]'],
  "an address that is in every apply": ["--address aws_lambda_function.api", "older changes"],
  "the same, by its name before a move": ["--address aws_lambda_function.old", "older changes"],
  "a glob that matches everything": ["--address *", "older changes"],
  "everything since a date": ["--since 2020-01-01", "more."],
} as const;

/** The worst log for a search: every entry is the end of an apply, and all are of one repository. */
export async function* history({ rounds, sized }: Options): AsyncGenerator<Row> {
  const size = sized(100_000 / BATCH) * BATCH;
  await using world = await slackRoles();
  const { store, slack } = world;
  for (let start = 0; start < size; start += BATCH) {
    await store.transact((tx) => {
      for (let n = start; n < start + BATCH; n++) audit(tx, applyNumber(n, size));
    });
  }
  await world.start();
  const bytes = Number(await store.redis.call("MEMORY", "USAGE", indexes.audit, "SAMPLES", 0));
  yield { measure: `An audit log of ${size} applies`, figure: megabytes(bytes / 2 ** 20) };

  for (const [name, [flags, expected]] of Object.entries(QUESTIONS)) {
    const ask = async () => {
      const command = () => slack.command("UDEV", CHANNEL, `history infra ${flags}`);
      const answer = await world.replyAfter("UDEV", command);
      assert.ok(answer.includes(expected), answer);
    };
    const times: number[] = [];
    for (let round = 0; round < rounds; round++) times.push(await timed(ask));
    const met = Math.max(...times) < ACK_MS;
    yield { measure: `History of ${name}`, figure: spread(times), target: "< 3 s", met };
  }
}

function applyNumber(n: number, size: number): Parameters<typeof audit>[1] {
  const renames: Record<number, RecordedChange> = {
    0: { action: "create", address: "aws_db_instance.first" },
    [ROOTS]: { action: "move", from: "aws_db_instance.first", address: "aws_db_instance.second" },
    [size - ROOTS]: {
      action: "move",
      from: "aws_db_instance.second",
      address: "module.db.aws_db_instance.main",
    },
  };
  const records = Array.from({ length: n % LARGE_EVERY === 1 ? LARGE : 2 }, (_, key) => ({
    action: "update" as const,
    address: `module.dns.aws_route53_record.host["host-${n}-${key}"]`,
  }));
  const commit = n.toString(16).padStart(40, "a");
  return {
    event: "applied",
    repo: "infra",
    dir: `aws/root-${n % ROOTS}`,
    workspace: "default",
    run: `run${n}`,
    link: `https://example.slack.com/archives/${CHANNEL}/p${1_700_000_000_000_000 + n}`,
    requester: "UDEV",
    approvers: ["UANN"],
    requestReason: `Ticket ${n}: more room for the service`,
    branch: `change-${n}`,
    head: commit,
    base: commit,
    digest: commit.padEnd(64, "b"),
    counts: { add: 0, change: records.length + 2, destroy: 0, move: 0, import: 0, forget: 0 },
    counted: "apply",
    changes: [
      { action: "update", address: `module.app.aws_ecs_service.main["s${n}"]` },
      n < ROOTS
        ? { action: "move", from: "aws_lambda_function.old", address: "aws_lambda_function.api" }
        : { action: "update", address: "aws_lambda_function.api" },
      ...records,
      ...(renames[n] ? [renames[n]] : []),
    ],
  };
}
